/// Merges the events of all threads' ring buffers in the order of their time stamps.
#include "collect/intake/round.h"

#include "base/memory.h"
#include "collect/intake/parallel_reader.h"
#include "collect/intake/reader.h"
#include "wire/stamp.h"

#include <string.h>

enum {
	/// After a round with fewer events, the collector may sleep long, so no stamp may be reused.
	SOLE_WRITER_MIN_EVENTS = 64,
	/// No stamp of a real agent is this far ahead of our own clock.
	MAX_CLOCK_LEAD_US = 2 * 1000 * 1000,
};

static bool is_read(const struct intake *intake, uint32_t index)
{
	ARRAY_EACH(reader, &intake->readers)
		if ((*reader)->ring_index == index)
			return true;
	return false;
}

static void find_new_rings(struct intake *intake)
{
	struct control *control = intake->control;
	if (!control->any_opened || !atomic_exchange(&control->any_opened, false))
		return;
	for (uint32_t word = 0; word < LENGTH(control->opened); word++) {
		for (uint64_t bits = control->opened[word] ? atomic_exchange(&control->opened[word], 0) : 0;
		     bits; bits &= bits - 1) {
			uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(bits);
			struct reader *reader = is_read(intake, index) ? NULL : reader_new(intake, index);
			if (!reader) {
				intake_found_corruption(intake, NULL);
				return;
			}
			array_add(&intake->readers, reader);
		}
	}
}

/// Frees the readers whose threads are gone and whose records are all read.
static void retire_readers(struct intake *intake)
{
	for (size_t i = intake->readers.count; i--;) {
		struct reader *reader = intake->readers.items[i];
		const struct image *image = reader->image;
		if ((image->process->dead || image->ended) && reader->cursor == reader->ring->head) {
			reader_free(intake, reader, true);
			intake->readers.items[i] = intake->readers.items[--intake->readers.count];
		}
	}
}

/// A process that was killed has not announced its exit. Its blocks leave right after its last record, so
/// that they cannot add to those of a process that started because it ended.
static void exit_if_drained(struct intake *intake, struct image *image)
{
	ARRAY_EACH(reader, &intake->readers)
		if ((*reader)->image == image && (*reader)->cursor != (*reader)->head)
			return;
	batch_enter(&intake->batch);
	process_tree_image_drained(intake->tree, image);
}

/// The readers' next stamps compete in a tournament: a binary tree whose leaves are keys, and whose
/// other nodes hold the least key below them. A key is a stamp above the reader's place in the queue.
struct tournament {
	uint64_t *keys;
	size_t leaf_count;
	uint64_t first_stamp;
};

enum {
	PLACE_BITS = 16
};
_Static_assert(RING_COUNT <= 1 << PLACE_BITS, "a key holds any place");

static uint64_t key_of(const struct tournament *tournament, uint64_t stamp, size_t place)
{
	uint64_t distance = stamp > tournament->first_stamp ? stamp - tournament->first_stamp : 0;
	return LESSER(distance, UINT64_MAX >> PLACE_BITS) << PLACE_BITS | place;
}

/// Returns the least of all keys.
static inline uint64_t replay(const struct tournament *tournament, size_t place, uint64_t key)
{
	size_t node = tournament->leaf_count + place;
	for (; node > 1; node /= 2) {
		tournament->keys[node] = key;
		key = LESSER(key, tournament->keys[node ^ 1]);
	}
	return key;
}

/// The least key but that of `place`.
static uint64_t runner_up(const struct tournament *tournament, size_t place)
{
	uint64_t key = UINT64_MAX;
	for (size_t node = tournament->leaf_count + place; node > 1; node /= 2)
		key = LESSER(key, tournament->keys[node ^ 1]);
	return key;
}

static void merge(struct intake *intake, uint64_t cut)
{
	struct reader **queue = intake->queue.items;
	const uint64_t span = UINT64_MAX >> (PLACE_BITS + 1); // Many hours.
	struct tournament tournament = { .leaf_count = intake->queue.count,
					 .first_stamp = cut > span ? cut - span : 0 };
	SCOPED(memory) uint64_t *keys = tournament.keys = NEW_ARRAY(uint64_t, 2 * tournament.leaf_count + 2);
	memset(keys, 0xff, (2 * tournament.leaf_count + 2) * sizeof *keys);
	uint64_t least = UINT64_MAX;
	for (size_t place = 0; place < tournament.leaf_count; place++)
		least = replay(&tournament, place, key_of(&tournament, queue[place]->stamp, place));

	for (const uint64_t cut_key = key_of(&tournament, cut, 0); least < cut_key && !intake->cut_short;) {
		size_t place = least % (1 << PLACE_BITS);
		struct reader *reader = queue[place];
		bool has_more = reader_take_stamped(intake, reader);
		if (__builtin_expect(!has_more, 0)) {
			uint64_t limit =
				tournament.first_stamp + (runner_up(&tournament, place) >> PLACE_BITS);
			has_more = reader_run(intake, reader, LESSER(limit, cut - 1));
			if (!has_more && reader->image->process->dead)
				exit_if_drained(intake, reader->image);
		}
		least = replay(&tournament, place,
			       has_more ? key_of(&tournament, reader->stamp, place) : UINT64_MAX);
	}
	batch_enter(&intake->batch);
}

static void drop_drained(struct intake *intake)
{
	size_t kept = 0;
	ARRAY_EACH(reader, &intake->queue)
		if ((*reader)->cursor != (*reader)->head)
			intake->queue.items[kept++] = *reader;
	intake->queue.count = kept;
}

static void enter_until(struct intake *intake, uint64_t cut)
{
	for (uint64_t merged = 0; intake->queue.count && merged < cut && !intake->cut_short;
	     drop_drained(intake)) {
		merged = intake->parallel ? parallel_reader_step(intake->parallel, cut) : cut;
		if (merged)
			merge(intake, merged);
	}
	if (intake->parallel)
		parallel_reader_rest(intake->parallel);
}

/// A stamp from the future would hold its ring up for ever.
static void check_stamps(struct intake *intake)
{
	uint64_t horizon_us = intake_stamp_us(intake, stamp_read(intake->settings)) + MAX_CLOCK_LEAD_US;
	ARRAY_EACH(reader, &intake->queue)
		if (intake_stamp_us(intake, (*reader)->stamp) > horizon_us)
			intake_found_corruption(intake, (*reader)->image->process);
}

/// Returns the number of events in the round.
static uint64_t release_rings(struct intake *intake)
{
	uint64_t total = 0;
	ARRAY_EACH(reader, &intake->readers) {
		reader_release(*reader);
		total += (*reader)->event_count;
		(*reader)->event_count = 0;
	}
	return total;
}

/// An event with a reused stamp could count as older than the round's cut, although it follows from one that
/// another ring got after its head was read. So no stamp is reused while the heads are read.
static void close_sole_writer(struct intake *intake)
{
	uint32_t ring =
		atomic_exchange(&intake->control->sole_writer, SOLE_WRITER_CLOSED) & SOLE_WRITER_RING_MASK;
	intake->sole_writer_count = intake->sole_writer_count % UINT16_MAX + 1;
	intake->next_sole_writer = ring && intake->last_event_count >= SOLE_WRITER_MIN_EVENTS
					   ? intake->sole_writer_count << 16 | ring
					   : 0;
}

uint64_t round_run(struct intake *intake)
{
	intake->control->heartbeat++;
	if (intake->control->mode > MODE_SETTLING) // The agents would take that for a pause.
		intake_found_corruption(intake, NULL);
	close_sole_writer(intake);
	uint64_t cut = stamp_read(intake->settings) + 1, elapsed_ns = clock_now_ns() - intake->started_ns;
	atomic_store_explicit(&intake->control->clock_us, elapsed_ns / NS_PER_US, memory_order_relaxed);
	intake->us_per_stamp = (uint64_t)(((__uint128_t)elapsed_ns << 40) / NS_PER_US / cut);
	atomic_thread_fence(memory_order_seq_cst);
	return round_run_until(intake, cut);
}

uint64_t round_run_until(struct intake *intake, uint64_t cut)
{
	find_new_rings(intake);
	// The dead open no more rings, so after this all of theirs are known and final.
	if (process_tree_poll_exits(intake->tree))
		find_new_rings(intake);
	intake->queue.count = 0;
	ARRAY_EACH(reader, &intake->readers)
		if (reader_refresh(intake, *reader))
			array_add(&intake->queue, *reader);
	intake->control->sole_writer = intake->next_sole_writer;
	ARRAY_EACH(image, &intake->tree->images)
		if ((*image)->process->dead)
			exit_if_drained(intake, *image);

	enter_until(intake, cut);
	check_stamps(intake);
	accounts_advance(intake->accounts, intake_stamp_us(intake, cut));
	uint64_t event_count = intake->last_event_count = release_rings(intake);
	intake->accounts->profile->run.event_count += event_count;
	if (event_count)
		intake->tree->last_event_us = intake->accounts->clock.now_us;

	retire_readers(intake);
	for (size_t i = intake->tree->processes.count; i--;) {
		struct live_process *process = intake->tree->processes.items[i];
		if (process->dead && !process->reader_count)
			process_tree_remove(intake->tree, process);
	}
	return event_count;
}
