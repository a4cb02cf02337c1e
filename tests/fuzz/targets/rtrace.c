/// A binary or text trace of sp-rtrace, through the commands that take one and as a profile.
#include "fuzz.h"

#include "open/format.h"

extern const struct input_format rtrace_format;

static const char *const commands_to_try[] = {
	"sp-rtrace-postproc -i IN",
	"sp-rtrace-postproc -i IN -l -c -s count -b 3",
	"sp-rtrace-postproc -i IN -c -C 1 -R 3 --call-address subject:0+100000",
	"rtrace-calltree --show-args=yes --ignore=grow --join=lose IN",
	"rtrace-calltree --type=topmost --ignore-libc-allocs=yes IN",
	"rtrace-sort IN 5 3",
	"rtrace-stats IN IN",
	"rtrace-allocmap IN",
	"sp-rtrace-pagemap -i IN -d",
	NULL,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = rtrace_format.read(fuzz_write(FUZZ_IN, data, size), &profile);
	if (err)
		return 0;
	fuzz_check_profile(profile);
	fuzz_commands(commands_to_try);
	return 0;
}
