/// Limits the time that measuring resident memory takes from the collector and the program.
#include "measure/scan_budget.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"

#define FIRST_WORK_NS ((int64_t)(8 * NS_PER_MS))
#define FIRST_WAIT_NS ((int64_t)(2 * NS_PER_MS))
#define MAX_SAVED_NS ((int64_t)NS_PER_S)
#define MAX_SAVED_WAIT_NS ((int64_t)(20 * NS_PER_MS))
/// A longer wait is for a collector that has fallen behind, which would have stopped the program anyway.
#define MAX_CHARGED_WAIT_NS (4 * NS_PER_MS)
#define MIN_MARGIN_BYTES (128 * KIB)
#define MIN_BLOCK_BYTES (256 * KIB)
#define MIN_RUN_BYTES (512 * KIB)
#define MIN_TEARDOWN_STEP_BYTES (2 * MIB)
/// A process that has lived this long can always afford to wait at its end.
#define LONG_LIFE_NS (50 * NS_PER_MS)

enum {
	MAX_WASTED_RUNS = 16
};

struct scan_budget scan_budget_start(bool is_sampling)
{
	return (struct scan_budget){ .work_duty = is_sampling ? 100 : 40,
				     .wait_duty = is_sampling ? 400 : 150,
				     .work_ns = FIRST_WORK_NS,
				     .wait_ns = FIRST_WAIT_NS };
}

uint64_t scan_budget_margin_bytes(const struct scan_budget *budget)
{
	return GREATER(budget->measured.least_bytes / 200, MIN_MARGIN_BYTES);
}

/// The page is read by every thread of the program, so it is written only for a change.
static void publish(_Atomic uint64_t *word, uint64_t value)
{
	if (atomic_load_explicit(word, memory_order_relaxed) != value)
		atomic_store_explicit(word, value, memory_order_relaxed);
}

static bool has_grown(uint64_t bytes, uint64_t earlier_bytes, bool can_wait)
{
	return bytes > earlier_bytes + GREATER(earlier_bytes / (can_wait ? 64 : 8), MIN_TEARDOWN_STEP_BYTES);
}

void scan_budget_advance(struct scan_budget *budget, uint64_t now_ns, struct wait_limits *wait_limits)
{
	uint64_t passed_ns = now_ns - LESSER(budget->now_ns, now_ns);
	budget->now_ns += passed_ns;
	budget->work_ns = LESSER(budget->work_ns + (int64_t)(passed_ns / budget->work_duty), MAX_SAVED_NS);
	budget->wait_ns =
		LESSER(budget->wait_ns + (int64_t)(passed_ns / budget->wait_duty), MAX_SAVED_WAIT_NS);

	bool can_wait = budget->wait_ns > 0;
	if (can_wait)
		budget->wasted_block_bytes = budget->wasted_life_ns = 0;
	uint64_t percent_bytes = budget->measured.least_bytes / 100;
	publish(&wait_limits->block_bytes,
		GREATER(GREATER(percent_bytes, MIN_BLOCK_BYTES), budget->wasted_block_bytes / 2 * 3));
	publish(&wait_limits->run_bytes, can_wait && scan_budget_affords(budget, URGENCY_FALLING)
						 ? GREATER(percent_bytes, MIN_RUN_BYTES)
							   << budget->wasted_run_count
						 : UINT64_MAX);
	publish(&wait_limits->at_teardown,
		has_grown(budget->size.heap_bytes, budget->teardown_size.heap_bytes, can_wait) ||
			has_grown(budget->size.resident_bytes, budget->teardown_size.resident_bytes,
				  can_wait));
	publish(&wait_limits->life_ns, LESSER(2 * budget->wasted_life_ns, LONG_LIFE_NS));
}

bool scan_budget_affords(const struct scan_budget *budget, enum urgency urgency)
{
	// Lesser occasions leave something for greater ones, and the greatest may take twice the allowance.
	int64_t cost_ns = (int64_t)budget->page_scan_ns;
	if (urgency == URGENCY_FALLING)
		return budget->work_ns >=
		       -(int64_t)(budget->now_ns / budget->work_duty) - 2 * cost_ns - FIRST_WORK_NS;
	return budget->work_ns >= (urgency == URGENCY_GROWING ? 3 * cost_ns : 0);
}

/// Without time to spare the steps are large, so that all of them cost little more than the last.
static uint64_t step_bytes(const struct scan_budget *budget, enum urgency urgency)
{
	uint64_t bytes = budget->measured.least_bytes;
	if (urgency == URGENCY_GROWING)
		return bytes / (scan_budget_affords(budget, urgency) ? 8 : 2);
	if (scan_budget_affords(budget, urgency))
		return 0;
	return bytes / (scan_budget_affords(budget, URGENCY_FALLING) ? 64 : 8);
}

struct rss_bounds scan_budget_threshold(const struct scan_budget *budget, enum urgency urgency)
{
	uint64_t step = scan_budget_margin_bytes(budget) + step_bytes(budget, urgency);
	return (struct rss_bounds){ budget->measured.least_bytes + step, budget->measured.most_bytes + step };
}

void scan_budget_add_wasted_wait(struct scan_budget *budget, enum sync_reason reason, uint64_t size_or_age,
				 uint64_t waited_ns)
{
	size_or_age = LESSER(size_or_age, UINT64_MAX / 4);
	budget->wait_ns = GREATER(budget->wait_ns - (int64_t)LESSER(waited_ns, MAX_CHARGED_WAIT_NS),
				  -MAX_SAVED_WAIT_NS);
	if (reason == SYNC_LARGE_FREE)
		budget->wasted_block_bytes = GREATER(budget->wasted_block_bytes, size_or_age);
	else if (reason == SYNC_MANY_FREES)
		budget->wasted_run_count = LESSER(budget->wasted_run_count + 1, MAX_WASTED_RUNS);
	else if (reason != SYNC_TEARDOWN)
		budget->wasted_life_ns = GREATER(budget->wasted_life_ns, size_or_age);
}
