/// Tells the objects of a garbage collector from other blocks, by the function that allocated them.
#include "query/uncollected.h"

#include "base/memory.h"

#include <string.h>

enum {
	/// A runtime may call malloc through a small function of its own.
	EXAMINED_FRAMES = 2
};

/// Parts of the names of the functions that make an object which the garbage collector frees.
static const struct {
	const char *name;
	enum gc_heap heap;
} allocators[] = {
	{ "Rf_allocVector", GC_HEAP_R },     { "Rf_cons", GC_HEAP_R },
	{ "jl_gc_alloc", GC_HEAP_JULIA },    { "jl_gc_big_alloc", GC_HEAP_JULIA },
	{ "jl_gc_managed_", GC_HEAP_JULIA }, { "jl_gc_realloc_string", GC_HEAP_JULIA },
};

static bool is_allocator(const char *function, enum gc_heap *heap)
{
	for (size_t i = 0; i < LENGTH(allocators); i++) {
		if (strstr(function, allocators[i].name)) {
			*heap = allocators[i].heap;
			return true;
		}
	}
	return false;
}

/// A pooled object is known by its entry point, and a large one by the function that called malloc.
static bool makes_objects(const struct query *query, const struct site *site, enum gc_heap *heap)
{
	const struct profile *profile = query->profile;
	if (is_allocator(profile_text(profile, site->entry), heap))
		return true;
	uint32_t node = site->node;
	for (int left = EXAMINED_FRAMES; left && node; left--, node = profile->nodes.items[node].parent) {
		struct label_span labels =
			stacks_frame_labels(query->stacks, profile->nodes.items[node].frame);
		for (uint32_t i = 0; i < labels.count; i++)
			if (is_allocator(stacks_label(query->stacks, labels.items[i])->name, heap))
				return true;
	}
	return false;
}

uint64_t uncollected_in_row(const struct query *query, const struct site_rss *row, enum gc_heap *heap)
{
	if (!row->since_r_gc_bytes && !row->since_julia_gc_bytes)
		return 0;
	return makes_objects(query, &query->profile->sites.items[row->site], heap)
		       ? row->since_gc_bytes[*heap]
		       : 0;
}

uint64_t uncollected_garbage_in_row(const struct query *query, const struct site_rss *row, enum gc_heap *heap)
{
	return row->garbage_bytes && makes_objects(query, &query->profile->sites.items[row->site], heap)
		       ? row->garbage_bytes
		       : 0;
}

/// Ledgers with one of `skipped_flags` are left out.
static uint64_t sum_ledgers(const struct query *query, const struct ledger_sum *ledgers,
			    unsigned skipped_flags)
{
	SCOPED(memory) bool *wanted = NEW_ARRAY(bool, query->profile->ledgers.count);
	ARRAY_EACH(row, &ledgers->rows)
		wanted[*row] = !(query->profile->ledgers.items[*row].flags & skipped_flags);
	uint64_t bytes = 0;
	enum gc_heap heap;
	SITE_RSS_EACH(row, query->analysis)
		bytes += wanted[row->ledger] ? uncollected_in_row(query, row, &heap) : 0;
	return LESSER(bytes, ledgers->sum.live);
}

uint64_t uncollected_in_ledgers(const struct query *query, const struct ledger_sum *ledgers)
{
	return sum_ledgers(query, ledgers, 0);
}

uint64_t uncollected_in_doubt(const struct query *query, const struct ledger_sum *ledgers)
{
	return sum_ledgers(query, ledgers, LEDGER_COUNTS_GARBAGE);
}
