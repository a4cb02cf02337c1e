/// A file of suppressions, matched against a leak and then saved with the profile.
#include "fuzz.h"

#include "open/import.h"
#include "open/suppression_files.h"

static struct profile *leaky_profile(void)
{
	static const struct imported_frame stack[] = {
		{ "cache::Table<int>::grow", "/src/table.h", "/usr/lib/libcache.so.1", 12, 0x1200 },
		{ "", "", "/usr/lib/libcache.so.1", 0, 0x1300 },
		{ "main", "/src/main.c", "/bin/app", 40, 0x1400 },
	};
	SCOPED(import) struct import import = import_start();
	uint32_t frames[LENGTH(stack)];
	for (size_t i = 0; i < LENGTH(stack); i++)
		frames[i] = import_frame(&import, &stack[i]);
	uint32_t row = import_site(&import, frames, LENGTH(frames));

	struct profile *profile = import.profile;
	struct site *site = &profile->sites.items[row];
	site->entry = profile_intern(profile, "malloc");
	site->allocated = site->unfreed = (struct amount){ .count = 1, .bytes = 64 };
	profile->leak_check = (struct leak_check){ .wanted = true, .end_scan_count = 1 };
	array_add(&profile->reaches, { row, LEAK_DEFINITE, .at_end = true, .amount = site->unfreed });
	return import_finish(&import);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_write(FUZZ_IN, data, size);
	SCOPED(profile) struct profile *profile = leaky_profile();
	SCOPED(error)
	struct error *err =
		suppression_files_load(&(struct suppression_options){ .files = { &path, 1 } }, profile);
	if (!err)
		fuzz_check_profile(profile);
	return 0;
}
