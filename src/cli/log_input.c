/// Opens the event log that a command was given.
#include "cli/log_input.h"

#include "base/units.h"

static bool lacks_names(const struct profile *tables)
{
	ROWS_EACH(module, &tables->modules)
		if (module->names != NAMES_UNRESOLVED)
			return false;
	return true;
}

struct error *log_open_named(const char *path, const struct naming_settings *settings,
			     struct log_reader **out)
{
	static const struct naming_settings defaults;
	SCOPED(log_reader) struct log_reader *log = NULL;
	TRY(log_reader_open(path, &log));
	if (lacks_names(log_reader_tables(log))) {
		SCOPED(naming) struct naming *naming = NULL;
		TRY(naming_new(settings ? settings : &defaults, &naming));
		naming_resolve(naming, log_reader_tables(log), true);
	}
	*out = TAKE(log);
	return NULL;
}

void log_warn_of_truncation(const struct log_reader *log, const char *path)
{
	uint64_t sample_bytes = log_reader_tables(log)->run.sample_bytes;
	fflush(stdout);
	if (sample_bytes)
		terminal_say("%s holds only the sampled blocks, one for every %s", path,
			     format_size(sample_bytes).text);
	if (log_reader_truncation(log))
		terminal_say("%s does not hold the whole run: %s", path, log_reader_truncation(log));
}
