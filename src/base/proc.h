/// What /proc says of a process's memory. Each call may wait for the kernel, and fails quietly once the
/// process has gone or may not be looked at.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"

/// Fails unless /proc knows processes by the ids that we do.
struct error *proc_check(void);
/// Whether the kernel knows MADV_WIPEONFORK, which gVisor does not.
bool proc_can_wipe_on_fork(void);
/// Whether the process exists, but /proc shows nothing of it, as with `hidepid`.
bool proc_is_hidden(int32_t pid);
/// Whether its counters may be read, but not its mappings and pages.
bool proc_denies_memory(int32_t pid);
/// Once the first thread has ended, only the others show the memory. The readers here allow for that.
int32_t proc_living_thread(int32_t pid);
/// NULL, or text that the caller frees. Its list of groups can be hundreds of KiB long.
char *proc_read_status(int32_t pid);

/// The kernel's counters, which cost about 20 µs whatever the process's size.
struct proc_usage {
	/// Resident, shared pages in full. Where the kernel gives only their sum, that is `anonymous_bytes`.
	uint64_t anonymous_bytes, file_bytes, shmem_bytes;
	uint64_t highest_bytes; ///< The most that the three ever added up to, since the last exec.
	uint64_t virtual_bytes, swap_bytes, stack_bytes;
	uint64_t huge_bytes; ///< From hugetlbfs, which is in none of the others.
	int32_t parent_pid;
	uint32_t thread_count;
};

/// False also for a process that is ending, and has let go of its memory.
bool proc_read_usage(int32_t pid, struct proc_usage *out);
/// The same for the text of /proc/PID/status.
bool proc_parse_usage(const char *status, struct proc_usage *out);
/// The kernel adds each CPU's changes to the RSS counters in batches. This is how much a process with so many
/// threads may have pending, and so how far `highest_bytes` may be off in either direction.
uint64_t proc_counter_lag_bytes(uint64_t thread_count);
/// How far each of the current resident counters of any process may be off. 0 on recent kernels.
uint64_t proc_usage_error_bytes(void);

static inline uint64_t proc_usage_resident(const struct proc_usage *usage)
{
	return usage->anonymous_bytes + usage->file_bytes + usage->shmem_bytes;
}

/// Resident bytes, with each page divided among all who map it. About 10 ms per resident GiB.
struct proc_shares {
	uint64_t total_bytes, anonymous_bytes, shmem_bytes;
	uint64_t lazy_free_bytes; ///< Given up with MADV_FREE, and not yet taken by the kernel. Not divided.
};

bool proc_read_shares(int32_t pid, struct proc_shares *out);

/// One line of /proc/PID/maps.
struct proc_area {
	uint64_t start, end;
	uint64_t offset, device, inode;
	bool readable, writable, executable, shared;
	const char *name; ///< Empty for anonymous memory.
	uint64_t resident_bytes; ///< 0 unless it was asked for.
};

/// Sorted by address. A zeroed one is empty.
struct proc_areas {
	struct proc_area *items;
	size_t count, capacity;
	char *text; ///< Holds the names.
};

bool proc_read_areas(int32_t pid, struct proc_areas *out);
/// Also sets `resident_bytes`, for which the kernel visits every page.
bool proc_read_areas_with_sizes(int32_t pid, struct proc_areas *out);
void drop_proc_areas(struct proc_areas *areas);

/// Whether the two have one address space, as after vfork(). Where the kernel does not tell, a parent and
/// a child whose counters are all equal are taken to have one.
bool proc_share_memory(int32_t pid, int32_t other_pid);

struct pid_list {
	int32_t *items;
	size_t count, capacity;
};

void proc_add_threads(int32_t pid, struct pid_list *threads);
/// Appends the children of all the process's threads.
/// False if the kernel keeps no such list, or the process has gone.
bool proc_add_children(int32_t pid, struct pid_list *children);

/// The number after `key` at the start of a line of `text`, times 1024 if "kB" follows. 0 if there is none.
uint64_t proc_field(const char *text, const char *key);
