/// One reading of the memory of all recorded processes: the kernel's counters and, if they are high enough,
/// every page. The caller fills in which processes to read, and rss_sample_take() the rest.
#pragma once

#include "measure/resident_pages.h"

struct process_rss {
	int32_t pid;
	bool has_agent, may_share, has_write_only, frees_lazily;
	bool is_ending; ///< Its pages are read in any case.
	/// If an exec is under way: a process that runs the program which it is leaving.
	int32_t former_self;
	uint64_t ring_bytes; ///< Our shared memory in it, but for a larger ring that a thread is just moving
			     ///< to.
	uint32_t ring_count;
	struct own_bytes own;

	bool is_alive;
	bool is_hidden; ///< /proc refuses its pages, or everything of it.
	struct proc_usage usage;
	uint64_t anonymous_share;
	struct resident_pages pages;
	char title[80]; ///< What it has put in place of its arguments, if its pages were read; or empty.
};

/// The counters do not tell how many pages of files the processes have in common.
struct rss_bounds {
	uint64_t least_bytes, most_bytes;
};

/// A child of a process without an agent. Nothing else would report it.
struct unknown_child {
	int32_t pid, parent_pid;
	char executable[256];
};

struct rss_sample {
	ARRAY(struct process_rss) processes;
	/// The pages of all processes are read if either figure of `total` is above its counterpart here.
	struct rss_bounds scan_above;

	struct rss_bounds total;
	uint64_t anonymous_bytes; ///< With shared memory.
	uint64_t rss_bytes, virtual_bytes, swap_bytes, available_bytes, system_bytes;
	bool has_pages; ///< Of all. Then `level.least_bytes` is exact.
	ARRAY(struct unknown_child) unknown_children;
	uint64_t counting_ns, pages_ns; ///< Of the processor's time.
};

void rss_sample_take(struct rss_sample *sample, struct unwind_tables *tables);
void drop_rss_sample(struct rss_sample *sample);

/// What the process has resident, and the most that it has had since its last exec, without the agent's
/// memory.
uint64_t process_rss_bytes(const struct process_rss *rss);
uint64_t process_rss_highest_bytes(const struct process_rss *rss);
