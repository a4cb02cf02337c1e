/// One process's mappings and their resident pages, without heaptally's own. For worker threads.
#pragma once

#include "base/pagemap.h"
#include "base/proc.h"
#include "measure/unwind_tables.h"

/// The resident memory of the agent, other than its rings.
struct own_bytes {
	uint64_t anonymous, file;
	uint64_t program_shmem; ///< The shared memory that is not our rings.
};

struct mapped_bytes {
	uint64_t files, shared;
};

/// A zeroed one is empty.
struct resident_pages {
	struct proc_areas areas;
	struct address_ranges stacks; ///< Of its threads, as thread_stacks_find() gives them.
	struct page_runs anonymous, mapped; ///< The latter are PAGE_FILE.
	uint64_t private_bytes, forked_bytes;
	/// Anonymous memory that the kernel counts, but whose pages could not be seen.
	uint64_t unseen_bytes;
	double forked_share; ///< How much of a forked page is this process's, on average.
	struct mapped_bytes whole, share; ///< The latter as resident_pages_divide_files() found.
	ARRAY(double) area_shares; ///< The same `share` for each of `areas`; empty until then.
	uint64_t lazy_free_bytes; ///< The anonymous pages that the kernel may take back at no cost.
	struct own_bytes own;
};

/// How to know what is resident because of the agent.
struct agent_memory {
	struct unwind_tables *tables;
	bool is_write_only_ours;
	bool frees_lazily; ///< It has seen the process use MADV_FREE.
};

/// `agent` is NULL for a process without an agent. Without `may_share`, no page is taken for forked.
void resident_pages_read(int32_t pid, bool may_share, const struct agent_memory *agent,
			 struct resident_pages *out);
void drop_resident_pages(struct resident_pages *pages);
/// Otherwise the pages of an area that are not anonymous count as those of a file.
bool resident_pages_is_shared_memory(const struct proc_area *area);

/// Divides each page of a file, or of shared memory, among the processes that have it.
void resident_pages_divide_files(struct resident_pages *const *all_pages, size_t count);

static inline uint64_t resident_pages_anonymous_share(const struct resident_pages *pages)
{
	return pages->private_bytes + pages->unseen_bytes +
	       (uint64_t)((double)pages->forked_bytes * pages->forked_share);
}

static inline uint64_t resident_pages_whole_bytes(const struct resident_pages *pages)
{
	return pages->private_bytes + pages->unseen_bytes + pages->forked_bytes + pages->whole.files +
	       pages->whole.shared;
}
