/// An ELF file, in which addresses are named by its symbols and debug information. It arrives as generated
/// code does.
#include "fuzz.h"

#include "collect/code/jit_code.h"
#include "symbols/symbolizer.h"
#include "wire/runtimes.h"

#include <string.h>

enum {
	ADDRESS_COUNT = 48,
	ADDRESS_STEP = 19
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(profile) struct profile *profile = profile_new();
	struct jit_code code = { 0 };
	SCOPED(memory) struct jit_code_record *record = memory_new(1, sizeof *record + size);
	record->file_bytes = (uint32_t)size;
	memcpy(record->part, data, size);
	jit_code_add_part(&code, profile, 0, record, sizeof *record + size);
	uint64_t start = code.extents.count ? code.extents.items[0].start : 0;
	jit_code_free(&code);
	if (profile->modules.count < 2)
		return 0;

	SCOPED(fd) int fd = profile->modules.items[1].held_fd;
	for (uint64_t i = 0; i < ADDRESS_COUNT; i++)
		array_add(&profile->frames, { .module = 1, .address = start + i * ADDRESS_STEP });
	array_add(&profile->data_segments, { .module = 1, .bytes = 4096, .in_full = true });
	array_add(&profile->holders, { HOLDER_GLOBAL, .module = 1, .address = start + 0x3000 });
	// Paths in the file lead nowhere.
	const struct symbolizer_options options = { .sysroot = "/dev/null", .no_cache = true };
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(&options);
	symbolizer_resolve(symbolizer, profile);
	return 0;
}
