/// Feeds a collector generated streams of many rings, in place of a program.
///
///   replay RINGS EVENTS SEED PATH MAX_STACKS [SPOILED_WORDS [THREADS]]
///
/// Prints, as JSON, the figures that a plain model expects, those of the collector, a digest of the
/// whole profile, the time per event, and the share of that time which only one thread can do. PATH is an
/// `enum path`. With SPOILED_WORDS, that many random words are overwritten.
#include "base/memory.h"
#include "collect/collector.h"
#include "collect/core/state.h"
#include "collect/intake/parallel_reader.h"
#include "collect/intake/round.h"
#include "profile/schema.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

enum {
	STACK_COUNT = SITE_SLOT_COUNT,
	POOL_SIZE = 1 << 16,
	EVENTS_PER_RING = 2048,
	STAMPS_PER_US = 100,
	RESIZES_PER_FAILURE = 1 << 13, ///< A failure ends a parallel step.
};

enum path {
	PATH_USUAL, ///< In parallel steps where they are worthwhile, and otherwise in batches.
	PATH_PLAIN, ///< One event at a time.
	PATH_BATCHES,
};

struct writer {
	struct ring *ring;
	uint32_t head;
	bool knows[STACK_COUNT];
};

struct model {
	uint64_t seed, stamp;
	uint64_t sizes[POOL_SIZE]; ///< Of the block at each address; 0 for none.
	uint64_t calls, bytes, live_bytes, peak_bytes;
};

static uint64_t random_below(struct model *model, uint64_t limit)
{
	model->seed += 0xa0761d6478bd642fu;
	return hash_mix(hash_mix(model->seed) ^ model->seed) % limit;
}

static void put(struct writer *writer, const uint64_t *words, uint32_t count)
{
	if (writer->head + count + 2 > ring_word_count(FIRST_MEDIUM_RING)) {
		writer->ring->words[writer->head] = RECORD_WRAP;
		writer->head = 0;
	}
	memcpy(writer->ring->words + writer->head, words, count * sizeof *words);
	writer->ring->head = writer->head += count;
}

static void put_long(struct writer *writer, enum record_type type, const void *body, size_t bytes)
{
	uint64_t words[16] = { record_word(type, bytes) };
	memcpy(words + 1, body, bytes);
	put(writer, words, (uint32_t)(1 + (bytes + 7) / 8));
}

static void put_site(struct writer *writer, uint16_t slot)
{
	union {
		struct site_record record;
		uint64_t words[8];
	} site = { .words = { 0 } };
	site.record.slot = slot;
	for (uint64_t level = 0; level < 4; level++)
		site.record.frames[level] = (level + 1) << 16 | (slot >> 3 * level & 7) << 4;
	put_long(writer, RECORD_SITE, &site, sizeof site.record + 4 * sizeof(uint64_t));
	writer->knows[slot] = true;
}

/// Any thread allocates, frees or resizes the block at any address.
static void put_event(struct model *model, struct writer *writer)
{
	uint64_t index = random_below(model, POOL_SIZE), address = 0x10000000 + index * 272;
	uint64_t old_size = model->sizes[index], size = 1 + random_below(model, 256);
	uint16_t slot = (uint16_t)(random_below(model, 256) ? random_below(model, 32)
							    : random_below(model, STACK_COUNT));
	bool resizes = old_size && index % 8 == 0 && random_below(model, 2);
	slot = index % 8 ? slot : slot % 4; // Few sites make the blocks that are resized.
	put(writer, &(uint64_t){ record_word(RECORD_STAMP, ++model->stamp) }, 1);
	if (old_size)
		put(writer, &(uint64_t){ record_word(resizes ? RECORD_RESIZING : RECORD_FREE, address) }, 1);
	if (resizes && model->stamp % RESIZES_PER_FAILURE == 0) {
		put(writer, &(uint64_t){ record_word(RECORD_NOT_RESIZED, 0) }, 1);
		return;
	}
	model->live_bytes -= old_size;
	model->sizes[index] = 0;
	if (old_size && !resizes)
		return;

	if (!writer->knows[slot])
		put_site(writer, slot);
	put(writer,
	    (uint64_t[]){ record_word(resizes ? RECORD_RESIZED : RECORD_ALLOC, address), size << 16 | slot },
	    2);
	model->sizes[index] = size;
	model->calls++;
	model->bytes += size;
	model->live_bytes += size;
	model->peak_bytes = GREATER(model->peak_bytes, model->live_bytes);
}

static void open_ring(struct collector *collector, struct model *model, struct writer *writer,
		      uint32_t number)
{
	uint32_t index = FIRST_MEDIUM_RING + number;
	writer->ring = mmap(NULL, ring_bytes(index), PROT_READ | PROT_WRITE, MAP_SHARED,
			    collector->intake.endpoint->memory_fd, (off_t)ring_offset(index));
	writer->ring->image = 1;
	writer->ring->pid = getpid();
	put(writer, &(uint64_t){ record_word(RECORD_STAMP, ++model->stamp) }, 1);
	put_long(writer, RECORD_THREAD, &(struct thread_record){ .tid = (int32_t)number + 1 },
		 sizeof(struct thread_record));
	if (!number)
		put_long(writer, RECORD_START, &(struct start_record){ 0 }, sizeof(struct start_record));
	collector->control->opened[index / 64] |= UINT64_C(1) << index % 64;
	collector->control->any_opened = true;
}

static uint64_t digest(const struct profile *profile)
{
	static const char *const names[] = { "resources", "threads", "moments", "samples",
					     "nodes",     "sites",   "cells",   "shapes" };
	uint64_t sum = profile->processes.items[1].peak_bytes + profile->processes.items[1].peak_time;
	for (size_t i = 0; i < LENGTH(names); i++) {
		const struct table *table = table_named(names[i]);
		struct any_array rows = table_rows(table, profile);
		for (size_t row = 0; row < rows.count; row++)
			for (const struct column *column = table->columns; column->name; column++)
				sum = hash_mix(sum + 1) ^
				      column_get(column, rows.items + row * table->row_size);
	}
	// The order of these rows means nothing.
	ARRAY_EACH(row, &profile->resizes)
		sum += hash_mix(hash_mix(hash_mix(map_pair(row->from_site, row->to_site)) +
					 row->copied_bytes) +
				row->grown_bytes) +
		       map_pair(row->count, row->moved_count);
	return sum;
}

static void print_results(struct collector *collector, const struct model *model, uint64_t spent_ns)
{
	SCOPED(profile) struct profile *profile = collector_profile(collector, true);
	struct amount allocated = { 0 };
	uint64_t shared_ns =
		collector->intake.parallel ? parallel_reader_shared_ns(collector->intake.parallel) : 0;
	uint64_t at_peak = 0, unfreed = 0;
	ROWS_EACH(site, &profile->sites) {
		amount_add(&allocated, site->allocated);
		at_peak += site->at_peak.bytes;
		unfreed += site->unfreed.bytes;
	}
#define FIGURES "[%" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 "]"
	printf("{\"expected\": " FIGURES ", \"found\": " FIGURES ", \"digest\": \"%" PRIx64
	       "\", \"sites\": %zu, "
	       "\"contradictions\": %" PRIu64
	       ", \"cut_short\": %d, \"ns_per_event\": %.1f, \"serial_share\": %.4f}\n",
	       model->calls, model->bytes, model->peak_bytes, model->peak_bytes, model->live_bytes,
	       allocated.count, allocated.bytes, profile->resources.items[RESOURCE_HEAP].peak_bytes, at_peak,
	       unfreed, digest(profile), profile->sites.count,
	       profile->run.contradiction_count + profile->run.unknown_free_count,
	       collector->intake.cut_short, (double)spent_ns / (double)GREATER(profile->run.event_count, 1),
	       1 - (double)shared_ns / (double)GREATER(spent_ns, 1));
}

static void replay(struct collector *collector, uint64_t ring_count, uint64_t event_count, uint64_t seed,
		   uint64_t spoiled_count)
{
	SCOPED(memory) struct model *model = NEW(struct model);
	SCOPED(memory) struct writer *writers = NEW_ARRAY(struct writer, ring_count);
	model->seed = seed;
	collector->intake.us_per_stamp = (UINT64_C(1) << 40) / STAMPS_PER_US;
	for (uint32_t i = 0; i < ring_count; i++)
		open_ring(collector, model, &writers[i], i);

	uint64_t spent_ns = 0;
	for (uint64_t done = 0; done < event_count && !collector->intake.cut_short;) {
		// Threads take turns, in bursts of random length.
		for (uint64_t end = LESSER(done + ring_count * EVENTS_PER_RING, event_count); done < end;) {
			struct writer *writer = &writers[random_below(model, ring_count)];
			for (uint64_t burst = random_below(model, 16) ? 1 : 12; burst--; done++)
				put_event(model, writer);
		}
		for (; spoiled_count; spoiled_count--) {
			struct writer *writer = &writers[random_below(model, ring_count)];
			writer->ring->words[random_below(model, writer->head)] ^=
				random_below(model, UINT64_C(2) << random_below(model, 63));
		}
		uint64_t started_ns = clock_now_ns();
		round_run_until(&collector->intake, model->stamp + 1);
		accounts_compact(collector->accounts);
		spent_ns += clock_now_ns() - started_ns;
	}
	print_results(collector, model, spent_ns);
}

int main(int argc, char **argv)
{
	uint64_t numbers[7] = { 0 };
	for (int i = 1; i < argc && i <= (int)LENGTH(numbers); i++)
		numbers[i - 1] = strtoull(argv[i], NULL, 10);
	if (argc < 6 || !numbers[0] || numbers[0] > MEDIUM_RING_COUNT) {
		fputs("usage: replay RINGS EVENTS SEED PATH MAX_STACKS [SPOILED_WORDS [THREADS]]\n", stderr);
		return 2;
	}
	struct collector_options options = { .recording = { .max_stacks = numbers[4],
							    .thread_count = numbers[6] },
					     .root_pid = getpid(),
					     .owner_fd = -1 };
	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	SCOPED(collector) struct collector *collector = NULL;
	SCOPED(error) struct error *err = endpoint_open(&endpoint);
	if (!err) {
		endpoint_remove(endpoint);
		err = collector_new(endpoint, &options, &collector);
	}
	if (err) {
		fprintf(stderr, "replay: %s\n", error_text(err));
		return 1;
	}
	collector->intake.batch.is_plain = numbers[3] == PATH_PLAIN;
	if (numbers[3] == PATH_BATCHES)
		parallel_reader_free(TAKE(collector->intake.parallel));
	replay(collector, numbers[0], numbers[1], numbers[2], numbers[5]);
	return 0;
}
