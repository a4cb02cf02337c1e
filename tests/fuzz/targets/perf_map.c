/// The map in which a runtime lists its generated code.
#include "fuzz.h"

#include "symbols/batch.h"
#include "symbols/perf_map.h"

#include <fcntl.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(fd) int fd = open(fuzz_write(FUZZ_IN, data, size), O_RDONLY | O_CLOEXEC);
	SCOPED(profile) struct profile *profile = profile_new();
	struct lookup items[] = { { 0 }, { 0x1010 }, { 0x2010 }, { UINT64_MAX } };
	perf_map_resolve(&(struct module){ .held_fd = fd }, &(struct batch){ items, LENGTH(items) },
			 &profile->strings);
	return 0;
}
