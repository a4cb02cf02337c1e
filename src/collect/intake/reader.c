/// Reads and checks the records in one thread's ring buffer.
#include "collect/intake/reader.h"

#include "account/stack_limit.h"
#include "base/memory.h"
#include "wire/runtimes.h"

#include <string.h>
#include <sys/mman.h>

#define unlikely(condition) __builtin_expect(!!(condition), 0)

_Static_assert((int)HEAP_ALLOC == RECORD_ALLOC && (int)HEAP_FREE == RECORD_FREE &&
		       (int)HEAP_RESIZING == RECORD_RESIZING && (int)HEAP_RESIZED == RECORD_RESIZED,
	       "a record's type is its event's");
_Static_assert(2 * SITE_RECORD_MAX_FRAMES <= STACK_LIMIT_SPARE_NODES, "the frames of a record always fit");

enum {
	RELEASE_STEP_WORDS = 8192
};

static struct ring *map_ring(struct intake *intake, uint32_t index)
{
	if (index >= intake->endpoint->ring_count)
		return NULL;
	if (!intake->rings[index]) {
		void *ring = mmap(NULL, ring_bytes(index), PROT_READ | PROT_WRITE,
				  MAP_SHARED | (index < FIRST_SMALL_RING ? MAP_POPULATE : 0),
				  intake->endpoint->memory_fd, (off_t)ring_offset(index));
		intake->rings[index] = ring == MAP_FAILED ? NULL : ring;
	}
	return intake->rings[index];
}

static void recycle_ring(struct intake *intake, uint32_t index)
{
	struct ring *ring = intake->rings[index];
	ring->head = ring->tail = ring->waiting = ring->answered = 0;
	intake->control->claimed[index / 64] &= ~(UINT64_C(1) << index % 64);
}

struct reader *reader_new(struct intake *intake, uint32_t ring_index)
{
	struct ring *ring = map_ring(intake, ring_index);
	if (!ring || !ring->image)
		return NULL;
	struct reader *reader = NEW(struct reader);
	reader->ring = ring;
	reader->ring_index = ring_index;
	reader->image = process_tree_image(intake->tree, ring->image, ring->pid);
	reader->actor = (struct actor){ intake->accounts, reader->image->space };
	reader->image->process->reader_count++;
	array_extend(&reader->path, 1);
	return reader;
}

void reader_free(struct intake *intake, struct reader *reader, bool recycle)
{
	reader_set_thread(reader, 0);
	if (recycle)
		recycle_ring(intake, reader->ring_index);
	reader->image->process->reader_count--;
	array_free(&reader->path);
	array_free(&reader->context_names);
	free(reader);
}

void reader_set_thread(struct reader *reader, uint32_t row)
{
	struct thread_account *threads = reader->actor.accounts->threads.items;
	block_abandon_resize(reader->actor);
	threads[reader->actor.thread].is_active = false;
	threads[row].is_active = row != 0;
	threads[row].node = reader_node(reader);
	reader->actor.thread = row;
}

void reader_renumber(struct reader *reader, const struct renumbering *numbers)
{
	for (size_t slot = 0; slot < SITE_SLOT_COUNT; slot++)
		reader->sites[slot] = numbers->sites[reader->sites[slot]];
	memset(reader->origins, 0, sizeof reader->origins);
	ARRAY_EACH(step, &reader->path)
		*step = numbers->nodes ? numbers->nodes[*step] : *step;
	if (numbers->threads)
		reader->actor.thread = numbers->threads[reader->actor.thread];
}

void reader_release(struct reader *reader)
{
	struct ring *ring = reader->ring;
	if (reader->released != reader->cursor)
		atomic_store(&ring->tail, reader->released = reader->cursor);
	if (ring->waiting && atomic_exchange(&ring->waiting, false))
		futex_wake(&ring->tail);
}

void reader_release_in_steps(struct reader *reader)
{
	if (reader->cursor - reader->released > RELEASE_STEP_WORDS)
		reader_release(reader);
}

static uint64_t word_at(const struct reader *reader, uint32_t index)
{
	return __atomic_load_n(&reader->ring->words[index], __ATOMIC_RELAXED);
}

static bool give_up(struct intake *intake, struct reader *reader)
{
	intake_found_corruption(intake, reader->image->process);
	reader->head = reader->cursor;
	return false;
}

static bool read_head(struct intake *intake, struct reader *reader)
{
	reader->head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
	reader->lap_end = ring_word_count(reader->ring_index) - 1;
	return reader->head <= reader->lap_end || give_up(intake, reader);
}

bool reader_refresh(struct intake *intake, struct reader *reader)
{
	if (!read_head(intake, reader) || reader->head == reader->cursor)
		return false;
	uint64_t word = word_at(reader, reader->cursor);
	if ((word & 0xff) == RECORD_STAMP)
		reader->stamp = word >> 8;
	return true;
}

/// The mean distance between the samples of a heap entry point; 0 if every block is recorded.
static uint32_t entry_sample_bytes(const struct intake *intake, enum entry_point entry)
{
	switch (entry) {
	case ENTRY_R_VECTOR:
		return R_VECTOR_SAMPLE_BYTES;
	case ENTRY_R_NODE:
		return R_NODE_SAMPLE_BYTES;
	case ENTRY_JULIA_OBJECT:
		return JULIA_SAMPLE_BYTES;
	default:
		return (uint32_t)intake->settings->sample_bytes;
	}
}
static uint32_t origin_of(struct intake *intake, struct reader *reader, const struct site_record *record)
{
	uint32_t *known = record->resource == RESOURCE_HEAP ? &reader->origins[record->entry] : NULL;
	if (known && *known)
		return *known;
	uint32_t origin = accounts_origin(
		intake->accounts,
		(struct origin){ .thread = reader->actor.thread,
				 .context = reader->context,
				 .entry = intake->entry_names[record->entry],
				 .resource = record->resource,
				 .sample_bytes = known ? entry_sample_bytes(intake, record->entry) : 0 });
	return known ? (*known = origin) : origin;
}

bool reader_read_site(struct intake *intake, struct reader *reader, const uint64_t *body, size_t words)
{
	struct accounts *accounts = intake->accounts;
	union {
		uint64_t word;
		struct site_record record;
	} head = { __atomic_load_n(body, __ATOMIC_RELAXED) };
	size_t depth = head.record.kept_depth;
	if (unlikely(words - 1 > SITE_RECORD_MAX_FRAMES || depth >= reader->path.count ||
		     head.record.entry >= ENTRY_COUNT ||
		     head.record.resource >= intake->accounts->profile->resources.count))
		return false;
	if (unlikely(stack_limit_is_reached(accounts)) && !intake_merge_stacks(intake))
		return false;
	if (unlikely(depth + words > reader->path.capacity))
		array_reserve(&reader->path, depth + words);

	uint32_t *step = reader->path.items + depth, node = *step;
	for (size_t i = 1; i < words; i++) {
		uint32_t frame = code_map_frame(intake->code_map, &reader->image->code, body[i]);
		node = frame == FRAME_OF_AGENT ? node : trie_child(&accounts->trie, node, frame);
		*++step = node;
	}
	reader->path.count = depth + words;
	accounts->threads.items[reader->actor.thread].node = node;
	if (head.record.slot < SITE_SLOT_COUNT)
		reader->sites[head.record.slot] =
			accounts_site(accounts, node, origin_of(intake, reader, &head.record));
	return true;
}

static bool move_on(struct intake *intake, struct reader *reader, uint64_t index)
{
	struct ring *ring = index < reader->ring_index ? map_ring(intake, (uint32_t)index) : NULL;
	if (!ring)
		return false;
	recycle_ring(intake, reader->ring_index);
	reader->ring = ring;
	reader->ring_index = (uint32_t)index;
	reader->cursor = reader->released = 0;
	return read_head(intake, reader);
}

/// Enters one record of the kinds that are not worth a place in the main loop. False if it is malformed.
static __attribute__((noinline)) bool read_other(struct intake *intake, struct reader *reader, uint64_t word,
						 uint32_t end)
{
	uint64_t argument = word >> 8;
	uint32_t next = ++reader->cursor;
	switch (word & 0xff) {
	case RECORD_WRAP:
		reader->cursor = 0;
		return reader->head < next - 1;
	case RECORD_MOVE:
		return move_on(intake, reader, argument);
	case RECORD_LATEST:
		batch_enter(&intake->batch);
		intake->accounts->threads.items[reader->actor.thread].latest[RESOURCE_HEAP] = argument + 1;
		return true;
	case RECORD_NOT_RESIZED:
		batch_enter(&intake->batch);
		argument ? block_abandon_resize(reader->actor) : block_undo_resize(reader->actor);
		return true;
	default:
		break;
	}

	uint64_t words = (argument + 7) / 8;
	if (argument > RECORD_MAX_BODY_BYTES || words > end - next)
		return false;
	reader->cursor += (uint32_t)words;
	const uint64_t *body = reader->ring->words + next;
	if ((word & 0xff) == RECORD_SITE)
		return words && reader_read_site(intake, reader, body, words);
	batch_enter(&intake->batch);
	return intake_dispatch(intake, reader, word & 0xff, body, argument);
}

/// Moves the records of blocks from `*at` on to the batch, and returns the first word that is not one. It
/// passes over the stamps up to `limit` that come before the next boundary in time. It takes no branch on
/// which kind of event it is, since that is unpredictable.
static inline uint64_t read_blocks(struct intake *intake, struct reader *reader, const uint64_t **at,
				   const uint64_t *end, uint64_t limit)
{
	struct batch *batch = &intake->batch;
	struct accounts *accounts = intake->accounts;
	struct heap_event *event = batch->next;
	struct time_slots clock = accounts->clock;
	const uint64_t *next = *at;
	uint64_t word = RECORD_INVALID;
	bool has_stamp = false;
	while (next < end && event < batch->limit) {
		word = __atomic_load_n(next, __ATOMIC_RELAXED);
		unsigned type = word & 0xff, has_second = type % 2;
		__builtin_prefetch(next + 64); // The processor's own stops at the end of each page.
		if (!record_is_heap_event(type)) {
			uint64_t time_us = intake_stamp_us(intake, word >> 8);
			if (type != RECORD_STAMP || word >> 8 > limit ||
			    unlikely(time_us * NS_PER_US >= accounts->chart.next_time))
				break;
			reader->stamp = word >> 8;
			raise_to(&clock.now_us, time_us);
			has_stamp = true;
			next++;
			continue;
		}
		uint64_t second = __atomic_load_n(next + 1, __ATOMIC_RELAXED) & -(uint64_t)has_second;
		uint32_t site = reader->sites[second % SITE_SLOT_COUNT];
		if (unlikely(has_second & (!site | (next + 1 == end))))
			break;
		*event++ = heap_event_now(&reader->actor, &clock, word, second >> 16, site);
		next += 1 + has_second;
	}
	if (has_stamp)
		accounts_advance(accounts, clock.now_us);
	reader->event_count += (uint64_t)(event - batch->next);
	batch->next = event;
	*at = next;
	return word;
}

bool reader_run(struct intake *intake, struct reader *reader, uint64_t limit)
{
	while (reader->cursor != reader->head) {
		const uint64_t *words = reader->ring->words, *at = words + reader->cursor;
		uint32_t end = reader_end(reader);
		uint64_t word = read_blocks(intake, reader, &at, words + end, limit);
		reader->cursor = (uint32_t)(at - words);
		if (intake->batch.next == intake->batch.limit) {
			batch_enter(&intake->batch);
			reader_release_in_steps(reader);
		} else if (reader->cursor == end) {
			return end == reader->head ? false : give_up(intake, reader);
		} else if ((word & 0xff) == RECORD_STAMP) {
			reader->stamp = word >> 8;
			__builtin_prefetch(at + 24); // For its next turn: there are too many rings for the
						     // processor to guess.
			if (reader->stamp > limit)
				return true;
			batch_advance(&intake->batch, intake_stamp_us(intake, reader->stamp));
			reader->cursor++;
		} else if (!read_other(intake, reader, word, end)) {
			return give_up(intake, reader);
		}
	}
	return false;
}
