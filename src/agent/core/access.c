/// Keeps the counters of reads and writes that --access needs for each heap block.
#include "agent/core/access.h"

#include "agent/core/writer.h"
#include "wire/access.h"

enum {
	TALLIES_PER_SLAB = 1 << 14
};

struct slab {
	struct slab *next;
	struct access_tally tallies[TALLIES_PER_SLAB];
};

static struct access_map map;
/// It is taken twice for each block, so it does not block signals as a `struct lock` would. A handler's
/// allocations are nested in the guard, and never come here.
static atomic_bool is_busy;
static struct slab *slabs;
static size_t fresh_count; ///< In the first slab.
static struct access_tally *spare; ///< Each one's `start` is the next.

EXPORT void heaptally_access_connect(struct access_map *out)
{
	struct thread *self = thread_enter();
	if (self && agent.settings.access && !map.zones) {
		map.clock_us = &agent.control->clock_us;
		map.zones = nolibc_map(ACCESS_ZONE_COUNT * sizeof *map.zones);
	}
	thread_leave(self);
	out->clock_us = map.clock_us;
	atomic_thread_fence(memory_order_release);
	out->zones = map.zones;
}

static void enter(void)
{
	for (int tries = 0; atomic_exchange_explicit(&is_busy, true, memory_order_acquire); tries++)
		if (tries > 100)
			nolibc_sleep();
}

static void leave(void)
{
	atomic_store_explicit(&is_busy, false, memory_order_release);
}

static struct access_tally *take_tally(void)
{
	enter();
	struct slab *slab = spare || fresh_count ? NULL : nolibc_map(sizeof *slab);
	if (slab) {
		slab->next = slabs;
		slabs = slab;
		fresh_count = TALLIES_PER_SLAB;
	}
	struct access_tally *tally = spare ? spare : fresh_count ? &slabs->tallies[--fresh_count] : NULL;
	if (spare)
		spare = (struct access_tally *)spare->start;
	leave();
	return tally;
}

static struct access_zone *zone_at(uintptr_t address)
{
	struct access_zone *_Atomic *place = &map.zones[(address >> ACCESS_ZONE_BITS) % ACCESS_ZONE_COUNT];
	struct access_zone *known = *place, *made = known ? NULL : nolibc_map(sizeof *made);
	if (made && !atomic_compare_exchange_strong(place, &known, made))
		nolibc_unmap(made, sizeof *made);
	return *place;
}

/// Grains of an earlier block need no clearing: its tally no longer covers them.
static void mark(uintptr_t start, size_t size, struct access_tally *tally)
{
	const uintptr_t page_bytes = 1 << ACCESS_PAGE_BITS, end = start + size;
	for (uintptr_t at = start, next; at < end; at = next) {
		next = (at | (page_bytes - 1)) + 1;
		struct access_zone *zone = zone_at(at);
		if (zone && at % page_bytes == 0 && next <= end) {
			zone->pages[(at >> ACCESS_PAGE_BITS) % ACCESS_PAGES_PER_ZONE] = tally;
		} else if (zone && tally) {
			uintptr_t last = ((next < end ? next : end) - 1) >> ACCESS_GRAIN_BITS;
			for (uintptr_t grain = at >> ACCESS_GRAIN_BITS; grain <= last; grain++)
				zone->grains[grain % ACCESS_GRAINS_PER_ZONE] = tally;
		}
	}
}

void access_block_allocated(const void *block, size_t size)
{
	struct access_tally *tally = map.zones && size ? take_tally() : NULL;
	if (!tally)
		return;
	*tally = (struct access_tally){ (uintptr_t)block, size };
	mark((uintptr_t)block, size, tally);
}

void access_block_freed(struct thread *self, const void *block, bool is_resized)
{
	struct access_tally *tally = access_find(&map, (uintptr_t)block);
	if (!tally || tally->start != (uintptr_t)block)
		return;
	struct access_tally *record = writer_begin(self, sizeof *record);
	*record = *tally;
	record->is_resized = is_resized;
	writer_end(self, RECORD_ACCESS, sizeof *record);

	mark(tally->start, tally->size, NULL);
	tally->size = 0;
	enter();
	tally->start = (uintptr_t)spare;
	spare = tally;
	leave();
}

void access_finish(struct thread *self)
{
	for (struct slab *slab = slabs; slab; slab = slab->next)
		for (const struct access_tally *tally = slab->tallies;
		     tally < slab->tallies + TALLIES_PER_SLAB; tally++)
			if (tally->size)
				writer_put(self, RECORD_ACCESS, tally, sizeof *tally);
}

/// The parent reports what was counted before the fork. Tallies without counts are not written, so that their
/// pages stay shared.
static void clear_counts(void)
{
	for (struct slab *slab = slabs; slab; slab = slab->next)
		for (struct access_tally *tally = slab->tallies; tally < slab->tallies + TALLIES_PER_SLAB;
		     tally++)
			if (tally->size && (tally->read_bytes || tally->written_bytes))
				tally->read_bytes = tally->written_bytes = 0;
}

void access_after_fork(void)
{
	clear_counts();
	if (!is_busy)
		return;
	// Another thread was changing these.
	spare = NULL;
	fresh_count = 0;
	leave();
}
