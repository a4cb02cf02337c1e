/// A perf.data file, read as a profile.
#include "fuzz.h"

#include "open/format.h"

extern const struct input_format perf_format;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = perf_format.read(fuzz_write(FUZZ_IN, data, size), &profile);
	if (!err)
		fuzz_check_profile(profile);
	return 0;
}
