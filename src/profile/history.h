/// The profile's tables about time: when blocks were allocated and freed, and samples of the totals.
///
/// Moments cut the run into slots: slot N lies between moments N and N + 1. The first moment is the
/// start and the last is the end. A block is live at moment M if `born < M && died >= M`.
#pragma once

#include "base/macros.h"
#include "profile/code.h"

/// A number of blocks and their size together.
struct amount {
	uint64_t count, bytes;
};

static inline void amount_add(struct amount *sum, struct amount amount)
{
	sum->count += amount.count;
	sum->bytes += amount.bytes;
}

enum moment_kind {
	MOMENT_START,
	MOMENT_TICK, ///< Set by the clock. The only kind that is not exact for SITE_COARSE sites.
	MOMENT_MARK,
	MOMENT_SNAPSHOT,
	MOMENT_END,
};

struct moment {
	uint64_t time;
	uint8_t kind;
	text_id name;
	/// At the start, a mark or a snapshot: the most that the heap held from there to the next of these,
	/// or to the end.
	uint64_t peak_bytes;
	uint8_t lacks_own_peak; ///< The profile had no room for the `own_peak` rows of that stretch.
	/// Not stored; an analysis sets it. Which use of its name this is, from 1, or 0 if it is the only
	/// one.
	uint32_t use_number;
};

enum fate {
	FATE_FREED,
	FATE_TEMPORARY, ///< Freed before its thread allocated again.
	FATE_UNFREED, ///< Gone with its process in slot `died`. Counts as live at the end moment too.
	FATE_LIVE, ///< Still live when the profile was written; `died` is the end moment.
};

/// A site's blocks that were born in one slot and died in another. Sorted by site.
struct cell {
	uint32_t site;
	uint16_t born, died;
	uint8_t fate;
	uint64_t count, bytes;
};

enum own_peak_kind {
	OWN_PEAK_PROCESS, ///< Of the site's process. The amount is added to the site's `at_peak`.
	OWN_PEAK_CONTEXT, ///< Of `context`, which is the site's own or one around it.
	OWN_PEAK_STRETCH, ///< Of the heap, from `moment` to the next mark or snapshot. It is added to what
			  ///< was live at `moment`.
	OWN_PEAK_KIND_COUNT,
};

/// What a site held at the peak of a process, a context or a stretch of time. Amounts are added modulo 2^64,
/// so that most sites need no row. Sorted by site; rows that differ only in their amounts add up.
struct own_peak {
	uint32_t site, context;
	uint16_t moment;
	uint8_t kind;
	struct amount amount;
};

/// The whole process tree during a short stretch of time, which lasts until the next sample's.
struct sample {
	uint64_t time;
	uint64_t heap_bytes; ///< The most that was live in the stretch.
	uint64_t rss_bytes; ///< The largest sum over the processes that was read in it; 0 if none was.
	uint64_t pss_bytes; ///< The same, with each page that they share among themselves once.
	uint64_t virtual_bytes, swap_bytes; ///< Likewise the largest sums.
	uint64_t available_bytes; ///< The least that the machine had to spare.
	uint64_t calls, allocated_bytes; ///< Since the start.
};

/// Makes the figures of `sum` that come from /proc cover `part` too.
static inline void sample_join_readings(struct sample *sum, const struct sample *part)
{
	if (!part->rss_bytes)
		return;
	sum->available_bytes =
		sum->rss_bytes ? LESSER(sum->available_bytes, part->available_bytes) : part->available_bytes;
	sum->rss_bytes = GREATER(sum->rss_bytes, part->rss_bytes);
	sum->pss_bytes = GREATER(sum->pss_bytes, part->pss_bytes);
	sum->virtual_bytes = GREATER(sum->virtual_bytes, part->virtual_bytes);
	sum->swap_bytes = GREATER(sum->swap_bytes, part->swap_bytes);
}
