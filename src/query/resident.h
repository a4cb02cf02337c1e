/// Queries about resident memory: sums of ledgers (which divide RSS by cause), each site's resident bytes,
/// and maps of the heaps' pages.
#pragma once

#include "query/query.h"

/// The ledgers of the selected processes at the peak or a snapshot, added up. For the end it is one process:
/// the largest of the selected ones.
struct ledger_sum {
	struct ledger sum; ///< Its `process` is 0 if it covers several.
	uint64_t total; ///< Of the parts.
	/// The part of `unexplained` that came and went between two measurements. Only at the peak.
	uint64_t missed_bytes;
	ARRAY(uint32_t) rows; ///< Of the profile's ledgers, largest first.
};

/// False if that was not measured. `*out` is always fit for drop_ledger_sum(), and so is a zeroed one.
bool ledger_sum_at_peak(const struct query *query, struct ledger_sum *out);
bool ledger_sum_at_end(const struct query *query, struct ledger_sum *out);
/// At the moment that the query names, or else at the peak.
bool ledger_sum_at_window(const struct query *query, struct ledger_sum *out);
/// At the last moment that was measured.
bool ledger_sum_at_latest(const struct query *query, struct ledger_sum *out);
void drop_ledger_sum(struct ledger_sum *ledgers);

struct part_name {
	const char *key; ///< For scripts: "runtime_slack".
	const char *text; ///< For people: "data in use".
};

extern const struct part_name ledger_part_names[LEDGER_PART_COUNT];

/// The allocator that keeps most of the freed memory in some ledgers.
struct keeper {
	const char *name; ///< See profile/allocators.h. Empty if the profile does not tell.
	uint64_t kept_bytes;
	uint64_t unused_bytes; ///< The part that it could give back.
};

struct keeper ledger_sum_keeper(const struct profile *profile, const struct ledger_sum *ledgers);
/// A part's `text`, but for `kept` with the name of the allocator that keeps most in any of the `count` sums.
/// The caller frees it.
char *ledger_part_text(const struct profile *profile, const struct ledger_sum *sums, size_t count,
		       enum ledger_part part);

/// Whether any process was measured. `profile->residence` then has the peak.
static inline bool query_has_rss(const struct query *query)
{
	return query->profile->rss_summary.peak_bytes != 0;
}

/// `metric_asked` and `metric_pinning` are not for users to choose. They give the full size of the blocks
/// that `metric_resident` and `metric_pinned` are about. Nor is `metric_copied`, the bytes that lay on a
/// ledger's `copied` pages.
extern const struct metric metric_resident, metric_pinned, metric_asked, metric_pinning, metric_copied;

/// A sentence, which the caller frees.
char *describe_oom_kill(const struct profile *profile, uint32_t process);

struct sample_list {
	struct sample *items;
	size_t count, capacity;
};

/// Appends the samples that have readings of the whole tree, joined so that there are at most `limit`.
void resident_series(const struct profile *profile, size_t limit, struct sample_list *samples);

extern const struct part_name heap_kind_names[HEAP_OTHER + 1];

struct heap_list {
	const struct heap **items;
	size_t count, capacity;
};

/// Appends the heaps of the processes in `ledgers`, those with most resident bytes first.
void ledger_sum_heaps(const struct query *query, const struct ledger_sum *ledgers, struct heap_list *heaps);
/// Divides the heap into at most `*count` equal tiles, and sets `*count` and their size. The caller frees
/// the result, which has empty tiles too.
struct tile *heap_tiles(const struct profile *profile, const struct heap *heap, size_t *count,
			uint64_t *tile_bytes);
