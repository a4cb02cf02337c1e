/// Queries about memory outside the heap: mappings by kind, thread stacks, global variables and page dumps.
#pragma once

#include "base/macros.h"
#include "profile/mappings.h"
#include "query/query.h"

struct mapping_totals {
	const char *key, *text; ///< For scripts, and for people.
	struct amount made; ///< In the whole run.
	uint64_t peak_bytes; ///< Mapped when most was mapped.
	uint64_t unfreed_bytes;
	uint64_t reserved_bytes, resident_bytes; ///< At the resident peak.
};

struct mapping_kinds {
	struct mapping_totals kinds[LENGTH(mapping_entries)];
	bool has_resident;
};

/// Of the selected processes and threads, whatever resource is selected. False if mappings were not recorded.
bool mapping_kinds_of(const struct query *query, struct mapping_kinds *out);

struct row_list {
	uint32_t *items;
	size_t count, capacity;
};

/// The most that is known of how deep the thread's stack has been.
static inline uint64_t thread_stack_depth(const struct thread *thread)
{
	return GREATER(thread->stack_seen_bytes, thread->stack_touched_bytes);
}

/// Appends the selected threads whose stacks were watched, the deepest first.
void threads_by_stack_depth(const struct query *query, struct row_list *threads);

/// All frames of one function in a stack. Functions that were inlined into it have none of their own.
struct function_frames {
	uint32_t label; ///< The line in its outermost frame.
	uint64_t count, bytes;
};

struct frames_list {
	struct function_frames *items;
	size_t count, capacity;
};

/// Appends the functions on a thread's deepest stack, outermost first, or else the largest first.
void thread_deepest_stack(const struct query *query, uint32_t thread, bool by_size,
			  struct frames_list *functions);

/// Appends rows of `data_segments`, the largest first.
void data_segments_by_size(const struct profile *profile, struct row_list *segments);
uint64_t module_resident_data(const struct profile *profile, uint32_t module);
/// Appends rows of `variables`, the largest first: those of one module, or with 0 of all.
void variables_by_size(const struct profile *profile, uint32_t module, struct row_list *variables);

/// Appends the rows of `page_dumps` for the selected processes: at the snapshot that the query names, or
/// else at their ends.
void page_dumps_select(const struct query *query, struct row_list *dumps);

struct area_pages {
	const struct page_area *area;
	const struct page_span *spans;
	size_t span_count;
	uint64_t bytes[PAGE_STATE_COUNT];
};

struct area_list {
	struct area_pages *items;
	size_t count, capacity;
};

/// Appends the areas of a page dump, by address.
void page_dump_areas(const struct profile *profile, uint32_t dump, struct area_list *areas);
/// Divides the area into `count` pieces of `piece_bytes`, and gives each the state that most of its pages
/// have, if any is in another state than absent.
void area_piece_states(const struct area_pages *pages, uint64_t piece_bytes, size_t count, uint8_t *states);

extern const char *const page_state_names[PAGE_STATE_COUNT];
