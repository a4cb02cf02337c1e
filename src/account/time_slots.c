/// Cuts the run's time into a bounded number of slots.
#include "account/time_slots.h"

#include "base/memory.h"

enum {
	MAX_TICKS = 64
};

static void add_boundary(struct time_slots *slots, struct moment moment)
{
	slots->now_us++;
	slots->slot = (uint32_t)array_add(&slots->boundaries, { moment });
}

void time_slots_init(struct time_slots *slots, uint64_t first_tick_width)
{
	*slots = (struct time_slots){ .next_tick = first_tick_width, .tick_width = first_tick_width };
	add_boundary(slots, (struct moment){ .kind = MOMENT_START });
}

void time_slots_free(struct time_slots *slots)
{
	array_free(&slots->boundaries);
}

void time_slots_add_exact(struct time_slots *slots, struct moment moment)
{

	slots->exact_count++;
	moment.time = GREATER(moment.time, slots->boundaries.items[slots->slot].moment.time);
	add_boundary(slots, moment);
}

/// Keeps the first tick within each stretch of the new width.
static void join_ticks(struct time_slots *slots)
{
	uint64_t kept_stretch = 0;
	ARRAY_EACH(boundary, &slots->boundaries) {
		if (boundary->moment.kind != MOMENT_TICK || boundary->joined)
			continue;
		uint64_t stretch = boundary->moment.time / slots->tick_width;
		boundary->joined = stretch == kept_stretch;
		kept_stretch = stretch;
	}
}

void time_slots_add_tick(struct time_slots *slots, uint64_t time)
{
	// Nothing happened between the tick's round time and now, so the tick can stand at that time.
	uint64_t last_time = slots->boundaries.items[slots->slot].moment.time;
	uint64_t round_time = GREATER(time - time % slots->tick_width, last_time);
	if (slots->boundaries.count - slots->exact_count < (1 << SLOT_BITS) - MAX_EXACT_MOMENTS - 1)
		add_boundary(slots, (struct moment){ round_time, MOMENT_TICK });
	while (time / slots->tick_width >= MAX_TICKS) {
		slots->tick_width *= 2;
		join_ticks(slots);
	}
	slots->next_tick = time - time % slots->tick_width + slots->tick_width;
}

static uint16_t *map_slots(const struct time_slots *slots, bool exact_only)
{
	uint16_t *map = NEW_ARRAY(uint16_t, slots->boundaries.count);
	for (size_t i = 1; i < slots->boundaries.count; i++) {
		const struct boundary *boundary = &slots->boundaries.items[i];
		bool skipped = exact_only ? boundary->moment.kind == MOMENT_TICK : boundary->joined;
		map[i] = skipped ? map[i - 1] : (uint16_t)i;
	}
	return map;
}

uint16_t *time_slots_joined_slots(const struct time_slots *slots)
{
	return map_slots(slots, false);
}

uint16_t *time_slots_exact_slots(const struct time_slots *slots)
{
	return map_slots(slots, true);
}
