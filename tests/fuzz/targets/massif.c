/// A file of Valgrind's Massif, read as a profile.
#include "fuzz.h"

#include "compat/foreign.h"

extern const struct foreign_reader massif_reader;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = massif_reader.read(fuzz_write(FUZZ_IN, data, size), &profile);
	if (!err)
		fuzz_check_profile(profile);
	return 0;
}
