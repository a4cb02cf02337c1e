/// An event log. The input has its chunks unpacked: a byte for the kind, two for the size, and the contents.
#include "fuzz.h"

#include "profile/log/frame.h"

static const char *const chunk_names[] = { LOG_ROWS_CHUNK, LOG_EVENTS_CHUNK, LOG_FULL_CHUNK, END_CHUNK };

enum {
	HEAD_BYTES = 3,
	/// In the byte for the kind: the contents go into the file as they are.
	IS_RAW = 0x80
};

static size_t chunk_bytes(const uint8_t *at, const uint8_t *end)
{
	return LESSER((size_t)(at[1] | at[2] << 8), (size_t)(end - at - HEAD_BYTES));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(array) struct buffer file = { 0 };
	buffer_add(&file, &(struct file_header){ LOG_MAGIC, LOG_VERSION }, sizeof(struct file_header));
	for (const uint8_t *at = data, *end = data + size; end - at >= HEAD_BYTES;) {
		struct buffer plain = { (uint8_t *)at + HEAD_BYTES, chunk_bytes(at, end) };
		if (*at & IS_RAW)
			buffer_add(&file, plain.items, plain.count);
		else
			log_frame_pack(chunk_names[*at % LENGTH(chunk_names)], &plain, &file);
		at += HEAD_BYTES + plain.count;
	}
	fuzz_write(FUZZ_IN, file.items, file.count);
	fuzz_commands((const char *[]){ "log IN --stacks", "log IN --json --from middle",
					"log IN --context parse --min-size 20 --focus grow --thread worker",
					NULL });
	return 0;
}

/// Changes one chunk, and keeps its size true.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	uint64_t state = seed;
	uint8_t *at = data, *end = data + size, *wanted = data + fuzz_random_below(&state, size);
	while (end - at >= HEAD_BYTES && at + HEAD_BYTES + chunk_bytes(at, end) <= wanted)
		at += HEAD_BYTES + chunk_bytes(at, end);
	if (end - at <= HEAD_BYTES || !chunk_bytes(at, end) || !fuzz_random_below(&state, 8))
		return LLVMFuzzerMutate(data, size, max_size);

	size_t old_bytes = chunk_bytes(at, end);
	if (fuzz_random_below(&state, 2)) {
		at[HEAD_BYTES + fuzz_random_below(&state, old_bytes)] =
			(uint8_t)fuzz_random_number(&state, 1);
		return size;
	}
	size_t bytes = old_bytes;
	size = fuzz_mutate_part(data, size, max_size, (size_t)(at + HEAD_BYTES - data), &bytes);
	at[1] = (uint8_t)bytes;
	at[2] = (uint8_t)(bytes >> 8);
	return size;
}
