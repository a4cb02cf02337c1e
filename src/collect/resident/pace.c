#include "collect/resident/pace.h"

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
/// A process that has lived this long can always afford to wait at its end.
#define LONG_LIFE_NS (50 * NS_PER_MS)

enum {
	MAX_VAIN_RUNS = 16
};

struct pace pace_start(bool is_sampling)
{
	return (struct pace){ .work_duty = is_sampling ? 100 : 40,
			      .wait_duty = is_sampling ? 400 : 150,
			      .work_ns = FIRST_WORK_NS,
			      .wait_ns = FIRST_WAIT_NS };
}

uint64_t pace_margin_bytes(const struct pace *pace)
{
	return GREATER(pace->measured.least_bytes / 200, MIN_MARGIN_BYTES);
}

/// The page is read by every thread of the program, so it is written only for a change.
static void publish(_Atomic uint64_t *word, uint64_t value)
{
	if (atomic_load_explicit(word, memory_order_relaxed) != value)
		atomic_store_explicit(word, value, memory_order_relaxed);
}

void pace_advance(struct pace *pace, uint64_t now_ns, struct patience *patience)
{
	uint64_t passed_ns = now_ns - LESSER(pace->now_ns, now_ns);
	pace->now_ns += passed_ns;
	pace->work_ns = LESSER(pace->work_ns + (int64_t)(passed_ns / pace->work_duty), MAX_SAVED_NS);
	pace->wait_ns = LESSER(pace->wait_ns + (int64_t)(passed_ns / pace->wait_duty), MAX_SAVED_WAIT_NS);

	bool can_wait = pace->wait_ns > 0;
	if (can_wait)
		pace->vain_block_bytes = pace->vain_life_ns = 0;
	uint64_t percent_bytes = pace->measured.least_bytes / 100;
	publish(&patience->block_bytes,
		GREATER(GREATER(percent_bytes, MIN_BLOCK_BYTES), pace->vain_block_bytes / 2 * 3));
	publish(&patience->run_bytes, can_wait && pace_affords(pace, URGENCY_FALLING)
					      ? GREATER(percent_bytes, MIN_RUN_BYTES) << pace->vain_run_count
					      : UINT64_MAX);
	publish(&patience->life_ns, LESSER(2 * pace->vain_life_ns, LONG_LIFE_NS));
}

bool pace_affords(const struct pace *pace, enum urgency urgency)
{
	// Lesser occasions leave something for greater ones, and the greatest may take twice the allowance.
	int64_t cost_ns = (int64_t)pace->inspection_ns;
	if (urgency == URGENCY_FALLING)
		return pace->work_ns >=
		       -(int64_t)(pace->now_ns / pace->work_duty) - 2 * cost_ns - FIRST_WORK_NS;
	return pace->work_ns >= (urgency == URGENCY_GROWING ? 3 * cost_ns : 0);
}

/// Without time to spare the steps are large, so that all of them cost little more than the last.
static uint64_t step_bytes(const struct pace *pace, enum urgency urgency)
{
	uint64_t bytes = pace->measured.least_bytes;
	if (urgency == URGENCY_GROWING)
		return bytes / (pace_affords(pace, urgency) ? 8 : 2);
	if (pace_affords(pace, urgency))
		return 0;
	return bytes / (pace_affords(pace, URGENCY_FALLING) ? 64 : 8);
}

struct level pace_worth_layouts(const struct pace *pace, enum urgency urgency)
{
	uint64_t step = pace_margin_bytes(pace) + step_bytes(pace, urgency);
	return (struct level){ pace->measured.least_bytes + step, pace->measured.most_bytes + step };
}

void pace_waited_in_vain(struct pace *pace, enum sync_reason reason, uint64_t claim, uint64_t waited_ns)
{
	claim = LESSER(claim, UINT64_MAX / 4);
	pace->wait_ns =
		GREATER(pace->wait_ns - (int64_t)LESSER(waited_ns, MAX_CHARGED_WAIT_NS), -MAX_SAVED_WAIT_NS);
	if (reason == SYNC_LARGE_FREE)
		pace->vain_block_bytes = GREATER(pace->vain_block_bytes, claim);
	else if (reason == SYNC_MANY_FREES)
		pace->vain_run_count = LESSER(pace->vain_run_count + 1, MAX_VAIN_RUNS);
	else
		pace->vain_life_ns = GREATER(pace->vain_life_ns, claim);
}
