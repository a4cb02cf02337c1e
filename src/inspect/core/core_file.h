/// Reads an ELF core file of a 64-bit Linux process, as the kernel or gcore writes it. It trusts nothing in
/// it.
#pragma once

#include "base/error.h"
#include "graph/process/memory_source.h"
#include "stop/thread.h"

struct core_thread {
	int32_t tid;
	struct thread_registers registers;
};

/// Memory whose contents the core was meant to hold.
struct core_segment {
	uint64_t start, end, offset;
};

struct core_file {
	struct memory_source source;
	/// Those of one file share an `inode`, which is no real one, and `resident_bytes` is what the core
	/// has. The first thread's stack is "[stack]".
	struct proc_areas areas;
	ARRAY(struct core_thread) threads;
	int32_t pid, parent_pid, signal; ///< 0 if unknown.
	char name[17], command[81]; ///< As far as the kernel keeps them; may be empty.
	bool is_aarch64;
	uint64_t entry; ///< An address in the program's code, or 0.
	uint64_t file_bytes, whole_bytes; ///< The second is larger if the file is cut off.
	uint64_t omitted_bytes; ///< Writable anonymous memory that was left out on purpose.

	// Private.
	int fd;
	ARRAY(struct core_segment) segments; ///< Sorted.
	ARRAY(int) files; ///< By `inode`: a descriptor, or 0.
};

/// Takes over `fd`, also on failure. Errors do not name the file.
MUST_USE struct error *core_file_new(int fd, struct core_file **out);
void core_file_free(struct core_file *core);
DEFINE_DROP(core_file)

/// A core leaves out what was never changed in a mapped file. From now on, that is read from a duplicate of
/// `fd` for the areas with this `inode`.
void core_file_use_file(struct core_file *core, uint64_t inode, int fd);
