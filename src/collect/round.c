#include "collect/round.h"

#include "collect/reader.h"
#include "wire/stamp.h"

enum {
	/// A ring must be this busy to go without stamps, and so many times busier than the rest.
	SOLO_MIN_EVENTS = 64,
	SOLO_MIN_LEAD = 16,
	/// No stamp of a real agent is this far ahead of our own clock.
	MAX_CLOCK_LEAD_US = 2 * 1000 * 1000,
};

static bool is_read(const struct collector *collector, uint32_t index)
{
	ARRAY_EACH(reader, &collector->readers)
		if ((*reader)->ring_index == index)
			return true;
	return false;
}

static void find_new_rings(struct collector *collector)
{
	struct control *control = collector->control;
	if (!control->any_opened || !atomic_exchange(&control->any_opened, false))
		return;
	for (uint32_t word = 0; word < LENGTH(control->opened); word++) {
		for (uint64_t bits = control->opened[word] ? atomic_exchange(&control->opened[word], 0) : 0;
		     bits; bits &= bits - 1) {
			uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(bits);
			struct reader *reader =
				is_read(collector, index) ? NULL : reader_new(collector, index);
			if (!reader) {
				collector_found_corruption(collector, NULL);
				return;
			}
			array_add(&collector->readers, reader);
		}
	}
}

/// The queue is a binary heap, with the earliest stamp on top.
static void sift_down(struct reader **queue, size_t count, size_t index)
{
	struct reader *moving = queue[index];
	for (size_t child; (child = 2 * index + 1) < count; index = child) {
		child += child + 1 < count && queue[child + 1]->stamp < queue[child]->stamp;
		if (queue[child]->stamp >= moving->stamp)
			break;
		queue[index] = queue[child];
	}
	queue[index] = moving;
}

/// Frees the readers whose threads are gone and whose records are all read.
static void retire_readers(struct collector *collector)
{
	for (size_t i = collector->readers.count; i--;) {
		struct reader *reader = collector->readers.items[i];
		const struct image *image = reader->actor.image;
		if ((image->member->dead || image->ended) && reader->cursor == reader->ring->head) {
			reader_free(collector, reader, true);
			collector->readers.items[i] = collector->readers.items[--collector->readers.count];
		}
	}
}

/// A process that was killed said no goodbye. Its blocks leave right after its last record, so that they
/// cannot add to those of a process that started because it ended.
static void leave_if_spent(struct collector *collector, struct image *image)
{
	ARRAY_EACH(reader, &collector->readers)
		if ((*reader)->actor.image == image && (*reader)->cursor != (*reader)->head)
			return;
	image_leave(collector->books, image);
}

static void merge(struct collector *collector, uint64_t cut)
{
	struct reader **queue = collector->queue.items;
	size_t count = collector->queue.count;
	for (size_t i = count / 2; i--;)
		sift_down(queue, count, i);
	while (count && queue[0]->stamp < cut && !collector->cut_short) {
		struct reader *reader = queue[0];
		uint64_t limit = count > 1 ? LESSER(queue[1]->stamp, cut - 1) : cut - 1;
		if (!reader_run(collector, reader, count > 2 ? LESSER(queue[2]->stamp, limit) : limit)) {
			queue[0] = queue[--count];
			if (reader->actor.image->member->dead)
				leave_if_spent(collector, reader->actor.image);
		}
		sift_down(queue, count, 0);
	}

	uint64_t horizon_us =
		collector_stamp_us(collector, stamp_read(&collector->settings)) + MAX_CLOCK_LEAD_US;
	while (count--)
		if (collector_stamp_us(collector, queue[count]->stamp) > horizon_us)
			collector_found_corruption(collector, queue[count]->actor.image->member);
}

/// Also returns the number of events in the round.
static uint64_t choose_solo(struct collector *collector)
{
	uint64_t total = 0, most = 0;
	uint32_t busiest = 0;
	ARRAY_EACH(entry, &collector->readers) {
		struct reader *reader = *entry;
		reader_release(reader);
		busiest = reader->event_count > most ? reader->ring_index : busiest;
		most = GREATER(most, reader->event_count);
		total += reader->event_count;
		reader->event_count = 0;
	}
	bool is_solo = most >= SOLO_MIN_EVENTS && most / SOLO_MIN_LEAD >= total - most;
	if (is_solo || collector->control->solo)
		collector->control->solo = is_solo ? ++collector->solo_count << 16 | (busiest + 1) : 0;
	return total;
}

uint64_t round_run(struct collector *collector)
{
	collector->control->heartbeat++;
	uint64_t cut = stamp_read(&collector->settings) + 1,
		 elapsed_ns = clock_now_ns() - collector->started_ns;
	collector->us_per_stamp = (uint64_t)(((__uint128_t)elapsed_ns << 40) / NS_PER_US / cut);
	atomic_thread_fence(memory_order_seq_cst);

	find_new_rings(collector);
	// The dead open no more rings, so after this all of theirs are known and final.
	if (family_poll_deaths(collector))
		find_new_rings(collector);
	collector->queue.count = 0;
	ARRAY_EACH(reader, &collector->readers)
		if (reader_refresh(collector, *reader))
			array_add(&collector->queue, *reader);
	ARRAY_EACH(image, &collector->family.images)
		if ((*image)->member->dead)
			leave_if_spent(collector, *image);

	merge(collector, cut);
	books_advance(collector->books, elapsed_ns / NS_PER_US);
	uint64_t event_count = choose_solo(collector);
	collector->profile->run.event_count += event_count;

	retire_readers(collector);
	for (size_t i = collector->family.members.count; i--;) {
		struct member *member = collector->family.members.items[i];
		if (member->dead && !member->reader_count)
			family_bury(collector, member);
	}
	return event_count;
}
