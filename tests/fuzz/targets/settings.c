/// Settings as users type them: the file of --config, and MALT's INI file and -o.
#include "fuzz.h"

#include "compat/malt/job.h"
#include "compat/malt/settings.h"

static struct error *read_malt(const char *path, const char *options)
{
	SCOPED(malt_job) struct malt_job job = { 0 };
	SCOPED(option_values) struct option_values recording = { 0 };
	error_free(malt_set_options(&job.config, options));
	TRY(malt_load_ini(&job.config, path));
	malt_write_ini(&job.config, stdout);
	free(malt_output_name(&job.config, "app", 1, "json"));
	TRY(malt_takes_rank(&job.config, 3, &(bool){ false }));
	return malt_translate(&job, &recording);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(memory) char *text = string_copy_n((const char *)data, size);
	error_free(read_malt(fuzz_write(FUZZ_IN, data, size), text));
	// Without a program or a profile, these stop once they have read their options.
	fuzz_command("run --config IN --track memory");
	fuzz_command("check /dev/null --config IN --baseline /dev/null --junit /dev/null");
	return 0;
}
