/// A core file, plain or compressed, through the whole of an inspection.
#include "fuzz.h"

#include "inspect/inspect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	// That format is left to another program.
	if (size && data[0] == 0x04)
		return 0;
	// Paths in the file lead nowhere.
	const struct inspect_options options = { .search.sysroot = "/dev/null" };
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = inspect_core(fuzz_write(FUZZ_IN, data, size), &options, &profile);
	if (!err)
		fuzz_check_profile(profile);
	return 0;
}
