/// The description of a tracker, in our syntax or in that of rtrace-module-gen, as far as its C source.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_write(FUZZ_IN, data, size);
	fuzz_command("module IN --source");
	return 0;
}
