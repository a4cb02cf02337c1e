/// The memory controller of a process's cgroup, in version 1 or 2.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// A zeroed one is none.
struct cgroup {
	char *membership; ///< The text of /proc/PID/cgroup that it was found from.
	char *folder; ///< NULL if no memory controller is in sight.
	uint64_t limit_bytes; ///< The tightest of its own and its ancestors'; 0 if there is none.
	char *limit_folder; ///< Of the group that sets it, or NULL.
	uint64_t first_kill_count;
	uint64_t high_bytes; ///< The tightest `memory.high`, likewise.
	char *high_folder; ///< Of the group that sets it, or NULL.
	uint64_t first_throttle_count;
};

/// `mounts` is the text of /proc/self/mountinfo.
struct cgroup cgroup_find(const char *membership, const char *mounts);
/// Looks again if the process is in another cgroup than `cgroup`.
void cgroup_follow(struct cgroup *cgroup, int32_t pid);
/// How many of its processes the OOM killer has ended since it was found.
uint64_t cgroup_count_kills(const struct cgroup *cgroup);
/// Whether `high_bytes` has been exceeded since it was found.
bool cgroup_was_throttled(const struct cgroup *cgroup);
/// What is charged to the group that sets the limit, and to those below it.
struct cgroup_usage {
	uint64_t limit_bytes;
	uint64_t anonymous_bytes, shmem_bytes, cache_bytes, kernel_bytes; ///< The cache is without shmem.
	uint64_t collector_bytes; ///< The calling process's part of `anonymous_bytes`.
};

/// Zeroes unless there is a limit, and half of it is used.
struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup);
void drop_cgroup(struct cgroup *cgroup);
