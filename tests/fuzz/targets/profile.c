/// A .tally file, through the loader into every view. The byte after its last chunk chooses the commands.
#include "fuzz.h"

#include "base/file.h"
#include "profile/chunk.h"
#include "profile/store.h"
#include "views/export/exporter.h"

#include <assert.h>
#include <string.h>
#include <zstd.h>

enum {
	MAX_PLAIN_BYTES = 1 << 16
};

static const char *const selectors[] = {
	"",
	" --metric unfreed --fold-recursion --alloc-fn grow",
	" --metric calls --thread worker --ignore lose",
	" --metric resident --frames native",
	" --metric lost --fold-imports",
	" --at middle --context parse",
	" --from middle --to end --metric bytes --focus main",
	" --resource fd --metric unfreed",
};

static const char *const commands_to_try[] = {
	"report IN",
	"report IN --lines --all-frames --top 0 --threshold 0 --width 40",
	"report IN --json",
	"view IN --html /dev/null",
	"diff IN IN",
	"diff IN --from start --json",
	"diff IN --from start --folded",
	"check IN --baseline IN --max peak=+1% --max calls=5 --max rss=1G --junit /dev/null",
};

static void export_all(const char *selector)
{
	for (const struct exporter *const *exporter = exporters; *exporter; exporter++) {
		// That format has a line for each block, so a small input can keep it busy until the disk is
		// full.
		const char *output = strcmp((*exporter)->name, "rtrace") == 0 ? "/dev/full" : "/dev/null";
		SCOPED(memory)
		char *line = string_format("export IN -f %s -o %s%s", (*exporter)->name, output, selector);
		fuzz_command(line);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_write(FUZZ_IN, data, size);
	uint8_t choice = size ? data[size - 1] : 0;
	const char *selector = selectors[choice / 16 % 2 ? choice / 32 : 0];
	if (choice % 16 < LENGTH(commands_to_try)) {
		SCOPED(memory) char *line = string_format("%s%s", commands_to_try[choice % 16], selector);
		fuzz_command(line);
	} else if (choice % 16 < 11) {
		export_all(selector);
	} else if (choice % 16 < 12) {
		fuzz_write(FUZZ_OUT, data, size);
		fuzz_command("merge IN OUT -o /dev/null");
	} else {
		fuzz_commands((const char *[]){ "report IN", "report IN --json", NULL });
	}
	return 0;
}

/// Changes what one chunk holds, and packs and signs it again.
static bool spoil_chunk(uint64_t *seed, const uint8_t *data, size_t size, struct buffer *out)
{
	struct chunk_header header;
	size_t at = sizeof(struct file_header), wanted = fuzz_random_below(seed, size), end = 0;
	for (; end <= wanted; at = end <= wanted ? end : at) {
		if (at + sizeof header > size)
			return false;
		memcpy(&header, data + at, sizeof header);
		end = at + sizeof header + header.packed_bytes;
	}
	static uint8_t plain[MAX_PLAIN_BYTES], packed[ZSTD_COMPRESSBOUND(MAX_PLAIN_BYTES)];
	size_t plain_bytes = end > size ? 0
					: ZSTD_decompress(plain, sizeof plain, data + at + sizeof header,
							  header.packed_bytes);
	if (!plain_bytes || ZSTD_isError(plain_bytes))
		return false;
	header.plain_bytes = (uint32_t)LLVMFuzzerMutate(plain, plain_bytes, sizeof plain);
	header.packed_bytes = (uint32_t)ZSTD_compress(packed, sizeof packed, plain, header.plain_bytes, 1);
	header.checksum = chunk_checksum(&header, packed);
	buffer_add(out, data, at);
	buffer_add(out, &header, sizeof header);
	buffer_add(out, packed, header.packed_bytes);
	buffer_add(out, data + end, size - end);
	return true;
}

static bool spoil_profile(uint64_t *seed, const uint8_t *data, size_t size, struct buffer *out)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = profile_parse(data, size, PART_ALL, &profile);
	if (err)
		return false;
	for (uint64_t left = 1 + fuzz_random_below(seed, 16); left; left--)
		fuzz_spoil_tables(seed, profile);
	err = profile_save(profile, fuzz_write(FUZZ_OUT, "", 0), NULL);
	if (!err)
		err = file_read(fuzz_path(FUZZ_OUT), SIZE_MAX / 2, (char **)&out->items, &out->count);
	assert(!err);
	out->capacity = out->count;
	array_add(out, fuzz_random_below(seed, 2) ? data[size - 1] : (uint8_t)fuzz_random_below(seed, 256));
	return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	uint64_t state = seed, way = fuzz_random_below(&state, 16);
	SCOPED(array) struct buffer out = { 0 };
	if (!size || !way || !(way < 3 ? spoil_chunk : spoil_profile)(&state, data, size, &out) ||
	    out.count > max_size)
		return LLVMFuzzerMutate(data, size, max_size);
	memcpy(data, out.items, out.count);
	return out.count;
}
