/// What agents write in their rings, through a whole collector into its profile and log.
///
/// The input is words. The first chooses options. One with RING_MARK starts a ring, and its records follow.
#include "fuzz.h"

#include "collect/collector.h"
#include "collect/core/state.h"
#include "collect/intake/round.h"
#include "profile/store.h"
#include "wire/runtimes.h"
#include "wire/scan.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

/// Above two bytes: the ring's image, and its process or 0.
#define RING_MARK UINT64_C(0x2121474e4952)

enum {
	/// Above every id that the kernel gives, so that the collector looks at no real process.
	NO_SUCH_PID = 1 << 23,
	MAX_RINGS = 8,
	STAMPS_PER_US = 1000,
	LAST_CUT_BITS = 38,
};

static size_t record_words(uint64_t word)
{
	unsigned type = word & 0xff;
	return type == RECORD_ALLOC || type == RECORD_RESIZED ? 2
	       : type >= RECORD_FIRST_LONG && type < RECORD_TYPE_COUNT && word >> 8 <= RECORD_MAX_BODY_BYTES
		       ? 1 + ((word >> 8) + 7) / 8
		       : 1;
}

/// Wherever the collector might take a record to start.
static void disarm_pids(uint64_t *words, size_t count)
{
	for (uint64_t *word = words; word < words + count; word++) {
		unsigned type = *word & 0xff;
		int32_t *pid = type == RECORD_EXEC       ? &((struct exec_record *)(word + 1))->child_pid
			       : type == RECORD_SCAN     ? &((struct scan_record *)(word + 1))->tid
			       : type == RECORD_PERF_MAP ? &((struct perf_map_record *)(word + 1))->own_pid
							 : NULL;
		if (pid && *pid > 0)
			*pid |= NO_SUCH_PID;
	}
}

static void fill_ring(struct collector *collector, uint32_t index, const uint64_t *mark, const uint64_t *end)
{
	struct ring *ring = mmap(NULL, ring_bytes(index), PROT_READ | PROT_WRITE, MAP_SHARED,
				 collector->intake.endpoint->memory_fd, (off_t)ring_offset(index));
	size_t count = LESSER((size_t)(end - mark - 1), ring_word_count(index) / 2), head = 0;
	memcpy(ring->words, mark + 1, count * sizeof *mark);
	disarm_pids(ring->words, count);
	while (head < count && ring->words[head])
		head += record_words(ring->words[head]);
	ring->head = (uint32_t)LESSER(head, count);
	ring->image = *mark >> 8 & 0xff;
	ring->pid = *mark & 0xff ? NO_SUCH_PID | (int32_t)(*mark & 0xff) : 0;
	munmap(ring, ring_bytes(index));
	collector->control->opened[index / 64] |= UINT64_C(1) << index % 64;
	collector->control->any_opened = true;
}

static void feed(struct collector *collector, const uint64_t *words, const uint64_t *end)
{
	const uint64_t *mark = NULL;
	for (uint32_t count = 0; words <= end && count < MAX_RINGS; words++) {
		if (words < end && *words >> 16 != RING_MARK)
			continue;
		if (mark)
			fill_ring(collector, FIRST_SMALL_RING + count++, mark, words);
		mark = words;
	}
	// The run seems to have begun long ago, so that no stamp is in the future.
	collector->settings.stamp_origin -= UINT64_C(1) << LAST_CUT_BITS;
	collector->intake.started_ns -= UINT64_C(1) << LAST_CUT_BITS;
	collector->intake.us_per_stamp = (UINT64_C(1) << 40) / STAMPS_PER_US;
	for (unsigned bits = 20; bits <= LAST_CUT_BITS && !collector->intake.cut_short; bits += 2) {
		round_run_until(&collector->intake, UINT64_C(1) << bits);
		accounts_compact(collector->accounts);
	}
}

static struct recording_options options_of(uint64_t bits)
{
	return (struct recording_options){
		.leaks = bits & 1,
		.access = bits & 2,
		.sample_bytes = (bits & 7) == 4 ? 64 : 0,
		.tracking.trackers = bits & 8 ? UINT32_MAX : 0,
		.steering = { .log = bits & 16,
			      .log_path = bits & 16 ? fuzz_write(FUZZ_IN, "", 0) : NULL,
			      .time_unit = (int)(bits >> 5 & 3) % (TIME_BYTES + 1),
			      .triggers.growth_bytes = bits & 128 ? 1000 : 0 },
		.seed = 1,
		.max_stacks = 1000,
	};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < sizeof(uint64_t))
		return 0;
	SCOPED(memory) uint64_t *words = memory_copy(data, size);
	struct collector_options options = { .recording = options_of(words[0]),
					     .output_path = fuzz_write(FUZZ_OUT, "", 0),
					     .root_pid = NO_SUCH_PID | 1,
					     .owner_fd = -1 };
	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	SCOPED(collector) struct collector *collector = NULL;
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = endpoint_open(&endpoint);
	assert(!err);
	endpoint_remove(endpoint);
	err = collector_new(endpoint, &options, &collector);
	assert(!err);

	feed(collector, words + 1, words + size / sizeof *words);
	collector->owner.state = OWNER_DONE;
	err = collector_run(collector);
	assert(!err);
	collector_free(TAKE(collector));
	err = profile_load(fuzz_path(FUZZ_OUT), PART_ALL, &profile);
	assert(!err && !profile->damage);
	fuzz_command("report OUT");
	return 0;
}

static size_t invent_record(uint64_t *seed, const uint64_t *words, size_t count, uint64_t *record)
{
	unsigned type = 1 + (unsigned)fuzz_random_below(seed, RECORD_TYPE_COUNT - 1);
	uint64_t other = words[fuzz_random_below(seed, count)];
	record[0] = record_word(type, type >= RECORD_FIRST_LONG ? fuzz_random_below(seed, 96) : other >> 8);
	for (size_t i = 1; i < record_words(record[0]); i++) {
		other = words[fuzz_random_below(seed, count)];
		record[i] = fuzz_random_below(seed, 3) ? fuzz_random_number(seed, other) : other;
	}
	return record_words(record[0]);
}

/// Changes a field, or adds, repeats or removes a whole record.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	uint64_t state = seed, way = fuzz_random_below(&state, 16);
	size_t count = size / sizeof(uint64_t);
	if (!way || count < 2)
		return LLVMFuzzerMutate(data, size, max_size);
	SCOPED(memory) uint64_t *words = memory_copy(data, size);
	SCOPED(array) ARRAY(size_t) starts = { 0 };
	for (size_t at = 1; at < count; at += record_words(words[at]))
		array_add(&starts, at);
	size_t at = starts.items[fuzz_random_below(&state, starts.count)];
	size_t length = LESSER(record_words(words[at]), count - at);

	if (way < 9) {
		size_t bytes = 1u << fuzz_random_below(&state, 4);
		size_t field = way == 1 ? 0 : at * 8 + fuzz_random_below(&state, length * 8 / bytes) * bytes;
		uint64_t value = 0;
		memcpy(&value, data + field, bytes);
		memcpy(data + field, &(uint64_t){ fuzz_random_number(&state, value) }, bytes);
		return size;
	}
	if (way < 11) {
		memcpy(data + at * 8, words + at + length, (count - at - length) * 8);
		return (count - length) * 8;
	}
	uint64_t invented[16];
	const uint64_t *record = way < 13 ? words + at : invented;
	length = way < 13 ? length : invent_record(&state, words, count, invented);
	if ((count + length) * 8 > max_size)
		return size;
	at = starts.items[fuzz_random_below(&state, starts.count)];
	memcpy(mempcpy(data + at * 8, record, length * 8), words + at, (count - at) * 8);
	return (count + length) * 8;
}
