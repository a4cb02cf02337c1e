/// One process's mappings and their resident pages, without heaptally's own. For worker threads.
#pragma once

#include "base/pagemap.h"
#include "base/proc.h"
#include "collect/resident/unwind_tables.h"

/// The resident memory of the agent, other than its rings.
struct own_bytes {
	uint64_t anonymous, file;
	uint64_t program_shmem; ///< The shared memory that is not our rings.
};

struct mapped_bytes {
	uint64_t files, shared;
};

/// A zeroed one is empty.
struct layout {
	struct proc_areas areas;
	struct address_ranges stacks; ///< Of its threads, as thread_stacks_find() gives them.
	struct page_runs anonymous, mapped; ///< The latter are PAGE_FILE.
	uint64_t private_bytes, forked_bytes;
	/// Anonymous memory that the kernel counts, but whose pages could not be seen.
	uint64_t unseen_bytes;
	double forked_share; ///< How much of a forked page is this process's, on average.
	struct mapped_bytes whole, share; ///< The latter as layouts_divide_files() found.
	struct own_bytes own;
};

/// How to know what is resident because of the agent.
struct agent_traces {
	struct unwind_tables *tables;
	bool is_write_only_ours;
};

/// `agent` is NULL for a process without an agent. Without `may_share`, no page is taken for forked.
void layout_read(int32_t pid, bool may_share, const struct agent_traces *agent, struct layout *out);
void drop_layout(struct layout *layout);

/// Divides each page of a file, or of shared memory, among the layouts that have it.
void layouts_divide_files(struct layout *const *layouts, size_t count);

static inline uint64_t layout_anonymous_share(const struct layout *layout)
{
	return layout->private_bytes + layout->unseen_bytes +
	       (uint64_t)((double)layout->forked_bytes * layout->forked_share);
}

static inline uint64_t layout_whole_bytes(const struct layout *layout)
{
	return layout->private_bytes + layout->unseen_bytes + layout->forked_bytes + layout->whole.files +
	       layout->whole.shared;
}
