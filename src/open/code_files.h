/// The programs and libraries that another tool's recording refers to by path. It finds them on this machine,
/// turns addresses in their mappings into frames, and has those named.
#pragma once

#include "open/import.h"
#include "open/mapping_list.h"
#include "symbols/unwinder.h"

struct code_files {
	struct import *import;
	/// When the recording was written. A file without a recorded build id is not used if it is newer.
	uint64_t written_ns;
	bool wants_tables; ///< Set it before the first code_files_frame(), if stacks are to be unwound.
	bool is_our_kernel; ///< The recording is from the kernel that runs now, so it had our vDSO.

	// The rest is private.
	ARRAY(struct code_file) rows;
	struct map index, build_ids;
	size_t unverified_count;
};

/// `recording` is the path of the file that is being read.
struct code_files code_files_start(struct import *import, const char *recording);
void drop_code_files(struct code_files *files);

/// Gives a number above 0, and opens nothing. `path` is empty for generated code. `build_id`, in hexadecimal,
/// may be empty, and `inode` 0.
uint32_t code_files_add(struct code_files *files, const char *path, const char *build_id, uint64_t inode);
/// For a recording that lists build ids apart from its mappings.
void code_files_set_build_id(struct code_files *files, const char *path, const char *build_id);

/// The frame for an address in `mapping`, which may be NULL. `code` may be NULL too.
uint32_t code_files_frame(struct code_files *files, const struct file_mapping *mapping, uint64_t address,
			  struct unwind_code *code);
/// Names all those frames, and notes what may be wrong with them. Call it last, once the sites have figures.
void code_files_resolve(struct code_files *files);

/// Where perf's cache keeps the `item` ("elf", "vdso" or "kallsyms") of a build. The caller frees it.
char *perf_cache_path(const char *build_id, const char *item);
