/// A file of heaptrack's, read as a profile.
#include "fuzz.h"

#include "open/format.h"

extern const struct input_format heaptrack_format;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = heaptrack_format.read(fuzz_write(FUZZ_IN, data, size), &profile);
	if (!err)
		fuzz_check_profile(profile);
	return 0;
}
