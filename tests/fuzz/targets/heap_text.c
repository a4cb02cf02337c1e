/// A heap profile of gperftools, Go or jemalloc in text, read as a profile.
#include "fuzz.h"

#include "open/format.h"

extern const struct input_format heap_text_format;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = heap_text_format.read(fuzz_write(FUZZ_IN, data, size), &profile);
	if (!err)
		fuzz_check_profile(profile);
	return 0;
}
