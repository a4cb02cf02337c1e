#include "collect/accounts/calendar.h"

#include "base/memory.h"

enum {
	MAX_TICKS = 64
};

static void add_boundary(struct calendar *calendar, struct moment moment)
{
	calendar->now_us++;
	calendar->slot = (uint32_t)array_add(&calendar->boundaries, { moment });
}

void calendar_init(struct calendar *calendar, uint64_t first_tick_width)
{
	*calendar = (struct calendar){ .next_tick = first_tick_width, .tick_width = first_tick_width };
	add_boundary(calendar, (struct moment){ .kind = MOMENT_START });
}

void calendar_free(struct calendar *calendar)
{
	array_free(&calendar->boundaries);
}

bool calendar_add_exact(struct calendar *calendar, struct moment moment)
{
	if (calendar->exact_count == MAX_EXACT_MOMENTS)
		return false;
	calendar->exact_count++;
	moment.time = GREATER(moment.time, calendar->boundaries.items[calendar->slot].moment.time);
	add_boundary(calendar, moment);
	return true;
}

/// Keeps the first tick within each stretch of the new width.
static void join_ticks(struct calendar *calendar)
{
	uint64_t kept_stretch = 0;
	ARRAY_EACH(boundary, &calendar->boundaries) {
		if (boundary->moment.kind != MOMENT_TICK || boundary->joined)
			continue;
		uint64_t stretch = boundary->moment.time / calendar->tick_width;
		boundary->joined = stretch == kept_stretch;
		kept_stretch = stretch;
	}
}

void calendar_add_tick(struct calendar *calendar, uint64_t time)
{
	// Nothing happened between the tick's round time and now, so the tick can stand at that time.
	uint64_t last_time = calendar->boundaries.items[calendar->slot].moment.time;
	uint64_t round_time = GREATER(time - time % calendar->tick_width, last_time);
	if (calendar->boundaries.count - calendar->exact_count < (1 << SLOT_BITS) - MAX_EXACT_MOMENTS - 1)
		add_boundary(calendar, (struct moment){ round_time, MOMENT_TICK });
	while (time / calendar->tick_width >= MAX_TICKS) {
		calendar->tick_width *= 2;
		join_ticks(calendar);
	}
	calendar->next_tick = time - time % calendar->tick_width + calendar->tick_width;
}

static uint16_t *map_slots(const struct calendar *calendar, bool exact_only)
{
	uint16_t *map = NEW_ARRAY(uint16_t, calendar->boundaries.count);
	for (size_t i = 1; i < calendar->boundaries.count; i++) {
		const struct boundary *boundary = &calendar->boundaries.items[i];
		bool skipped = exact_only ? boundary->moment.kind == MOMENT_TICK : boundary->joined;
		map[i] = skipped ? map[i - 1] : (uint16_t)i;
	}
	return map;
}

uint16_t *calendar_joined_slots(const struct calendar *calendar)
{
	return map_slots(calendar, false);
}

uint16_t *calendar_exact_slots(const struct calendar *calendar)
{
	return map_slots(calendar, true);
}
