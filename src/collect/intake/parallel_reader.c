/// Decodes the records of many rings on several threads, and decides where each parallel step ends.
#include "collect/intake/parallel_reader.h"

#include "account/parallel.h"
#include "account/stack_limit.h"
#include "base/memory.h"
#include "collect/intake/reader.h"

enum {
	MIN_STEP_EVENTS = 2048,
	STEP_EVENTS_PER_THREAD = 1 << 15,
	MAX_USUAL_STEP_EVENTS = 1 << 17,
	/// Besides its share of the room in a step, every ring has this much.
	MIN_RING_EVENTS = 128,
	SHARED_EVENTS = PARALLEL_MAX_EVENTS - PARALLEL_MAX_SOURCES * MIN_RING_EVENTS,
	/// If the other rings together have less than one part in so many, the ordinary merge has long runs.
	MAX_BUSIEST_LEAD = 8,
	/// One thread by itself merges fewer rings faster than it takes them through the stages.
	MIN_RINGS_FOR_ONE_THREAD = 32,
	MIN_SPAN_STAMPS = 1 << 12,
	MAX_SPAN_STAMPS = 1 << 30,
	MAX_SPAN_US = 1000 * 1000,
};

/// A RECORD_SITE that has been passed over, because all rings share the tree of stacks.
struct late_site {
	uint64_t stamp;
	uint32_t body, word_count; ///< In the ring.
	uint32_t ring, number; ///< Its ring in the step, and its place among that ring's late sites.
	uint32_t slot;
};

/// What has been decoded of one ring. Its reader stays as it was until the step is certain.
struct decoding {
	_Alignas(128) struct reader *reader;
	size_t max_events;
	uint32_t cursor;
	uint64_t stamp;
	ARRAY(struct late_site) sites;
};

struct parallel_reader {
	struct intake *intake;
	struct thread_pool *pool;
	struct parallel *parallel;
	struct decoding *rings;
	struct event_source *sources; ///< By ring.
	uint32_t ring_count;
	/// For each thread and slot: the late site that the ring which it is decoding has put there, or 0.
	uint32_t (*late_slots)[SITE_SLOT_COUNT];
	ARRAY(struct late_site) sites;

	uint64_t first_stamp;
	_Atomic uint64_t end_stamp; ///< A ring lowers it to the stamp of a record that cannot be in the step.
	uint64_t reached_stamp; ///< Where the last step ended.
	uint64_t span_stamps; ///< The length of a step that has the usual number of events.
	uint64_t backoff_stamps; ///< How much is left to the ordinary merge after a step that was too short.
};

struct parallel_reader *parallel_reader_new(struct intake *intake, uint32_t thread_count)
{
	struct parallel_reader *self = NEW(struct parallel_reader);
	self->intake = intake;
	self->pool = thread_pool_new(thread_count);
	self->span_stamps = MIN_SPAN_STAMPS;
	return self;
}

static void allocate(struct parallel_reader *self)
{
	self->parallel = parallel_new(self->intake->accounts, self->pool);
	self->rings = pages_new(PARALLEL_MAX_SOURCES * sizeof *self->rings);
	self->sources = pages_new(PARALLEL_MAX_SOURCES * sizeof *self->sources);
	self->late_slots = memory_new(thread_pool_size(self->pool), sizeof *self->late_slots);
}

void parallel_reader_free(struct parallel_reader *self)
{
	if (!self)
		return;
	for (size_t i = 0; self->rings && i < PARALLEL_MAX_SOURCES; i++) {
		array_free(&self->rings[i].sites);
		array_free(&self->sources[i].events);
		array_free(&self->sources[i].late_sites);
	}
	pages_free(self->rings, PARALLEL_MAX_SOURCES * sizeof *self->rings);
	pages_free(self->sources, PARALLEL_MAX_SOURCES * sizeof *self->sources);
	free(self->late_slots);
	array_free(&self->sites);
	parallel_free(self->parallel);
	thread_pool_free(self->pool);
	free(self);
}

void parallel_reader_rest(struct parallel_reader *self)
{
	thread_pool_rest(self->pool);
}

uint64_t parallel_reader_shared_ns(const struct parallel_reader *self)
{
	return thread_pool_busy_ns(self->pool);
}

static void end_before(struct parallel_reader *self, uint64_t stamp)
{
	uint64_t end = self->end_stamp;
	while (stamp < end && !atomic_compare_exchange_weak(&self->end_stamp, &end, stamp))
		continue;
}

/// Passes over a wrap or a site, whose first word is at the cursor. False for any other record.
static bool decode_other(struct decoding *ring, uint32_t number, uint32_t end, uint32_t *late_slots)
{
	const uint64_t *words = ring->reader->ring->words + ring->cursor;
	uint64_t word = __atomic_load_n(words, __ATOMIC_RELAXED), count = ((word >> 8) + 7) / 8;
	if ((word & 0xff) == RECORD_WRAP && ring->reader->head < ring->cursor) {
		ring->cursor = 0;
		return true;
	}
	if ((word & 0xff) != RECORD_SITE || count - 1 > SITE_RECORD_MAX_FRAMES || count >= end - ring->cursor)
		return false;
	uint32_t slot = __atomic_load_n(&((const struct site_record *)(words + 1))->slot, __ATOMIC_RELAXED);
	uint32_t index = (uint32_t)ring->sites.count;
	array_add(&ring->sites, { ring->stamp, ring->cursor + 1, (uint32_t)count, number, index, slot });
	if (slot < SITE_SLOT_COUNT)
		late_slots[slot] = SITE_IS_LATE | index;
	ring->cursor += 1 + (uint32_t)count;
	return true;
}

/// Decodes stamps and heap events until it comes to anything else, to `end`, or to the end of the step or of
/// its room. It takes no branch on which kind of event it is, since that is unpredictable.
static void decode_events(const struct parallel_reader *self, struct decoding *ring, uint32_t end,
			  struct event_source *source, const uint32_t *late_slots)
{
	const struct reader *reader = ring->reader;
	const uint64_t *words = reader->ring->words, first_stamp = self->first_stamp,
		       end_stamp = self->end_stamp;
	struct stamped_event *event = source->events.items + source->events.count;
	const struct stamped_event *limit =
		source->events.items + LESSER(source->events.capacity, ring->max_events);
	bool is_resizing = source->events.count && event[-1].type == HEAP_RESIZING;
	if (!source->events.count)
		is_resizing = reader->actor.accounts->threads.items[reader->actor.thread].resizing.site;
	uint32_t cursor = ring->cursor;
	uint64_t stamp = ring->stamp;
	while (cursor < end) {
		uint64_t word = __atomic_load_n(words + cursor, __ATOMIC_RELAXED);
		unsigned type = word & 0xff, has_second = type % 2;
		__builtin_prefetch(words + cursor + 64);
		if (type == RECORD_STAMP) {
			if (word >> 8 < stamp || (stamp = word >> 8) >= end_stamp)
				break;
			cursor++;
			continue;
		}
		// No record ends in the ring's last word, so the word after any other can be read.
		uint64_t second =
			__atomic_load_n(words + cursor + 1, __ATOMIC_RELAXED) & -(uint64_t)has_second;
		uint32_t late = late_slots[second % SITE_SLOT_COUNT],
			 known = reader->sites[second % SITE_SLOT_COUNT];
		uint32_t site = late ? late : known;
		bool is_bad = (type - 1 >= RECORD_RESIZED) | (has_second & (!site | (cursor + 1 == end)));
		// The resize of an unknown block leaves no trace in the accounts, so a step may start with
		// its end.
		if (__builtin_expect(is_bad | (event == limit) | (is_resizing != (type == RECORD_RESIZED)),
				     0) &&
		    (is_bad || event == limit || is_resizing || event != source->events.items))
			break;
		prefetch_for_write(event + 16);
		*event++ = (struct stamped_event){ word >> 8, type, second >> 16,
						   (uint32_t)(stamp - first_stamp), site & -has_second };
		is_resizing = type == RECORD_RESIZING;
		cursor += 1 + has_second;
	}
	source->events.count = (size_t)(event - source->events.items);
	ring->cursor = cursor;
	ring->stamp = stamp;
}

/// False if it has stopped at a record that the step cannot take.
static bool decode_records(struct parallel_reader *self, uint32_t number, uint32_t *late_slots)
{
	struct decoding *ring = &self->rings[number];
	struct event_source *source = &self->sources[number];
	const struct reader *reader = ring->reader;
	if (!reader->actor.thread || reader->actor.space->is_exiting || reader->image->process->dead)
		return false;
	while (ring->cursor != reader->head && ring->stamp < self->end_stamp) {
		uint32_t end =
			reader->head > ring->cursor ? reader->head : ring_word_count(reader->ring_index) - 1;
		array_reserve(&source->events, source->events.count + 1);
		decode_events(self, ring, end, source, late_slots);
		if (ring->cursor == reader->head || ring->stamp >= self->end_stamp)
			break;
		if (source->events.count != source->events.capacity &&
		    (ring->cursor >= end || !decode_other(ring, number, end, late_slots)))
			return false;
	}
	return true;
}

static void decode_ring(void *context, uint32_t task, uint32_t thread)
{
	struct parallel_reader *self = context;
	struct decoding *ring = &self->rings[task];
	struct event_source *source = &self->sources[task];
	source->actor = &ring->reader->actor;
	source->events.count = ring->sites.count = 0;
	ring->cursor = ring->reader->cursor;
	ring->stamp = ring->reader->stamp;
	if (!decode_records(self, task, self->late_slots[thread]))
		end_before(self, ring->stamp);
	ARRAY_EACH(site, &ring->sites)
		self->late_slots[thread][site->slot % SITE_SLOT_COUNT] = 0;
	array_reserve(&source->late_sites, ring->sites.count);
}

static void release_ring(void *context, uint32_t task, uint32_t thread)
{
	(void)thread;
	const struct parallel_reader *self = context;
	const struct decoding *ring = &self->rings[task];
	ring->reader->cursor = ring->cursor;
	ring->reader->stamp = ring->stamp;
	ring->reader->event_count += self->sources[task].events.count;
	reader_release(ring->reader);
}

static uint64_t unread_words(const struct reader *reader)
{
	return reader->head - reader->cursor +
	       (reader->head < reader->cursor ? ring_word_count(reader->ring_index) : 0);
}

/// Sets `first_stamp`, and gives each ring its share of the room. False if a step is not worthwhile.
static bool choose_rings(struct parallel_reader *self)
{
	const struct intake *intake = self->intake;
	if (thread_pool_size(self->pool) == 1 && intake->queue.count < MIN_RINGS_FOR_ONE_THREAD)
		return false;
	uint64_t total = 0, most = 0;
	self->first_stamp = UINT64_MAX;
	ARRAY_EACH(reader, &intake->queue) {
		total += unread_words(*reader);
		most = GREATER(most, unread_words(*reader));
		self->first_stamp = LESSER(self->first_stamp, (*reader)->stamp);
	}
	if (total < 2 * (uint64_t)MIN_STEP_EVENTS || total - most < most / MAX_BUSIEST_LEAD ||
	    intake->queue.count > PARALLEL_MAX_SOURCES || !parallel_is_possible(&intake->batch))
		return false;
	if (!self->parallel)
		allocate(self);
	self->ring_count = (uint32_t)intake->queue.count;
	for (uint32_t i = 0; i < self->ring_count; i++) {
		self->rings[i].reader = intake->queue.items[i];
		self->rings[i].max_events =
			MIN_RING_EVENTS + SHARED_EVENTS * unread_words(intake->queue.items[i]) / total;
	}
	return true;
}

/// The first stamp that a step which starts now must leave out, because the chart's next sample begins.
static uint64_t boundary_stamp(const struct intake *intake)
{
	const struct accounts *accounts = intake->accounts;
	uint64_t time_us =
		LESSER(accounts->chart.next_time / NS_PER_US, accounts->clock.now_us + MAX_SPAN_US);
	if (time_us <= accounts->clock.now_us || !intake->us_per_stamp)
		return 0;
	__uint128_t stamp = (((__uint128_t)time_us << 40) + intake->us_per_stamp - 1) / intake->us_per_stamp;
	return (uint64_t)LESSER(stamp, UINT64_MAX);
}

/// Returns the number of events.
static size_t decode_rings(struct parallel_reader *self, uint64_t end_stamp)
{
	self->end_stamp = end_stamp;
	thread_pool_run(self->pool, decode_ring, self, self->ring_count);
	size_t count = 0;
	for (uint32_t i = 0; i < self->ring_count; i++)
		count += self->sources[i].events.count;
	return count;
}

static int compare_sites(const void *left, const void *right)
{
	const struct late_site *a = left, *b = right;
	return a->stamp != b->stamp ? COMPARE(a->stamp, b->stamp)
				    : COMPARE(map_pair(a->ring, a->number), map_pair(b->ring, b->number));
}

/// Lists the late sites in the order of time. False if they might reach the limit of stacks, since merging
/// stacks would change the numbers in the decoded events.
static bool list_sites(struct parallel_reader *self)
{
	uint64_t frame_count = 0;
	self->sites.count = 0;
	for (uint32_t i = 0; i < self->ring_count; i++) {
		ARRAY_EACH(site, &self->rings[i].sites) {
			array_add(&self->sites, *site);
			frame_count += site->word_count;
		}
	}
	if (!stack_limit_has_room(self->intake->accounts, self->sites.count, frame_count))
		return false;
	array_sort(&self->sites, compare_sites);
	return true;
}

/// Returns UINT64_MAX, or the stamp of the first that is malformed.
static uint64_t enter_sites(struct parallel_reader *self)
{
	ARRAY_EACH(late, &self->sites) {
		struct reader *reader = self->rings[late->ring].reader;
		bool is_read = reader_read_site(self->intake, reader, reader->ring->words + late->body,
						late->word_count);
		uint32_t site = late->slot < SITE_SLOT_COUNT ? reader->sites[late->slot] : 1;
		if (!is_read || !site) {
			intake_found_corruption(self->intake, reader->image->process);
			return late->stamp;
		}
		self->sources[late->ring].late_sites.items[late->number] = site;
	}
	return UINT64_MAX;
}

/// Keeps only the events that came before a malformed record.
static void drop_events_from(struct parallel_reader *self, uint64_t stamp)
{
	for (struct event_source *source = self->sources; source < self->sources + self->ring_count; source++)
		while (source->events.count &&
		       self->first_stamp + source->events.items[source->events.count - 1].stamp >= stamp)
			source->events.count--;
}

static void adjust_span(struct parallel_reader *self, uint64_t stamps, size_t event_count)
{
	uint64_t usual = LESSER((uint64_t)STEP_EVENTS_PER_THREAD * thread_pool_size(self->pool),
				(uint64_t)MAX_USUAL_STEP_EVENTS);
	uint64_t span = LESSER(stamps * usual / (event_count + 1), 4 * self->span_stamps);
	self->span_stamps = LESSER(GREATER(span, (uint64_t)MIN_SPAN_STAMPS), (uint64_t)MAX_SPAN_STAMPS);
}

uint64_t parallel_reader_step(struct parallel_reader *self, uint64_t cut)
{
	struct intake *intake = self->intake;
	if (!choose_rings(self) || self->first_stamp >= cut)
		return cut;
	accounts_advance(intake->accounts, intake_stamp_us(intake, self->first_stamp));
	// A thread may publish an event long after it took the stamp. Such a straggler does not shorten the
	// step.
	uint64_t from = GREATER(self->first_stamp, LESSER(self->reached_stamp, cut - 1));
	uint64_t planned = LESSER(LESSER(cut, from + self->span_stamps), boundary_stamp(intake));
	if (planned <= from || from - self->first_stamp > MAX_SPAN_STAMPS)
		return from + 1;

	size_t count = decode_rings(self, planned);
	// Some rings may have gone past the place where another one had to stop.
	for (uint64_t end = planned; count >= MIN_STEP_EVENTS && self->end_stamp < end;)
		count = decode_rings(self, end = self->end_stamp);
	uint64_t end = self->reached_stamp = self->end_stamp;
	if (end > from && (end == from + self->span_stamps || count >= MIN_STEP_EVENTS))
		adjust_span(self, end - from, count);
	if (count < MIN_STEP_EVENTS || !list_sites(self)) {
		if (end == planned)
			return end;
		self->backoff_stamps =
			LESSER(2 * self->backoff_stamps + self->span_stamps / 64, 8 * self->span_stamps);
		return LESSER(end + 1 + self->backoff_stamps, cut);
	}

	self->backoff_stamps = 0;
	drop_events_from(self, enter_sites(self));
	parallel_enter(self->parallel, (struct parallel_step){ self->sources, self->ring_count,
							       self->first_stamp, intake->us_per_stamp });
	thread_pool_run(self->pool, release_ring, self, self->ring_count);
	return end < planned ? end + 1 : 0;
}
