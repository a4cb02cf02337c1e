/// Limits what measuring resident memory costs. Two budgets grow with the run's time: one for the collector's
/// work, and one for the time that the program waits for measurements that find no new peak. What is left of
/// the second decides when the agents wait.
#pragma once

#include "measure/rss_sample.h"
#include "wire/record.h"
#include "wire/shared.h"

/// How likely it is that the peak is right now, and how sure that it will not last.
enum urgency {
	URGENCY_GROWING,
	URGENCY_TURNING, ///< Growth has stopped, or a little is about to go.
	URGENCY_FALLING, ///< Much is about to go.
};

struct scan_budget {
	uint64_t now_ns;
	unsigned work_duty, wait_duty; ///< Each takes one part in this many of the time.
	int64_t work_ns, wait_ns; ///< What is left; may be negative.
	uint64_t page_scan_ns; ///< What the last sample that read all pages cost.
	struct rss_bounds measured; ///< Of the highest sample that read all pages.

	/// The largest free, and the longest life of a process, for which a wait was wasted since there last
	/// was time to spare.
	uint64_t wasted_block_bytes, wasted_life_ns;
	unsigned wasted_run_count; ///< In a row, of the waits after many small blocks.
	/// The heap's peak and the resident total: now, and at the last wait before a teardown.
	struct {
		uint64_t heap_bytes, resident_bytes;
	} size, teardown_size;
};

struct scan_budget scan_budget_start(bool is_sampling);
/// Moves the clock on, and tells the agents when to wait.
void scan_budget_advance(struct scan_budget *budget, uint64_t now_ns, struct wait_limits *wait_limits);

/// The least growth that is worth a new measurement.
uint64_t scan_budget_margin_bytes(const struct scan_budget *budget);
bool scan_budget_affords(const struct scan_budget *budget, enum urgency urgency);
/// Above which total a sample should read every page.
struct rss_bounds scan_budget_threshold(const struct scan_budget *budget, enum urgency urgency);
/// Enters a wait that found no new peak. `size_or_age` is the size of the free, or the age of the process
/// that is ending.
void scan_budget_add_wasted_wait(struct scan_budget *budget, enum sync_reason reason, uint64_t size_or_age,
				 uint64_t waited_ns);
