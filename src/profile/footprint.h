/// The profile's tables about RAM that counts against a job although it is in no process's RSS.
#pragma once

#include "profile/history.h"

/// `bytes` is 0 in a profile from before this was measured.
struct footprint {
	/// The most that the job held at once: its resident pages, and `unmapped_bytes`.
	uint64_t bytes, time;
	uint64_t unmapped_bytes; ///< Of the files in RAM that it filled, the pages that nobody had mapped in.
	/// How much higher it may have been, through files in RAM that were never seen open.
	uint64_t untraced_bytes;
};

enum ram_file_kind {
	RAM_FILE_TMPFS,
	RAM_FILE_MEMFD,
	RAM_FILE_SYSV,
	RAM_FILE_ANONYMOUS,
};

/// One of the largest files in RAM that the job had filled at the footprint's peak.
struct ram_file {
	uint8_t kind;
	text_id name; ///< The path, the name of the memfd or the id of the segment.
	int32_t pid; ///< Of the first process that was seen with it.
	text_id program; ///< What that process was running then.
	uint32_t site; ///< That mapped it there, or 0.
	uint64_t bytes, unmapped_bytes;
};

enum cgroup_part {
	CGROUP_PROCESSES, ///< The anonymous memory of the recorded processes.
	CGROUP_HEAPTALLY,
	CGROUP_OTHERS, ///< That of all other processes in the group.
	CGROUP_TMPFS, ///< With shared memory.
	CGROUP_CACHE,
	CGROUP_KERNEL,
	CGROUP_PART_COUNT,
};

/// What the kernel charged to the cgroup that sets the limit, when most of that could not be reclaimed.
/// All is 0 unless the group used half of its limit.
struct cgroup_account {
	uint64_t time;
	union {
		uint64_t parts[CGROUP_PART_COUNT];
		struct {
			uint64_t processes, heaptally, others, tmpfs, cache, kernel;
		};
	};
};

static inline uint64_t cgroup_account_total(const struct cgroup_account *account)
{
	uint64_t total = 0;
	for (int part = 0; part < CGROUP_PART_COUNT; part++)
		total += account->parts[part];
	return total;
}
