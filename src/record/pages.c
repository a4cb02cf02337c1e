/// Checks and sets up a recording with --pages, which traces system calls.
#include "record/pages.h"

#include "base/wildcard.h"
#include "collect/resident/tracing.h"
#include "launch/spawn.h"
#include "launch/trace/tracer.h"

static const struct option_spec options[] = {
	{ "pages", 0, NULL,
	  "find the exact resident peak by tracing system calls, in place of recording the heap; works for "
	  "static "
	  "and Go programs too",
	  OPTION_FLAG, offsetof(struct recorder_settings, pages) },
	{ "keep-aslr", 0, NULL, "with --pages, leave addresses random; runs then differ by a few pages",
	  OPTION_FLAG, offsetof(struct recorder_settings, keep_aslr) },
	{ 0 },
};

const struct option_group pages_options = { .title = "Pages", .options = options };

struct error *pages_check(const struct recorder_settings *settings)
{
	static const char *const need_agent[] = { "sample",   "track",       "leaks",     "holders",
						  "access",   "log*",        "paused*",   "wrap*",
						  "*-signal", "snapshot-*",  "time-unit", "only",
						  "skip*",    "stack-depth", "pprof-*" };
	for (size_t i = 0; settings->pages && i < LENGTH(need_agent); i++)
		ARRAY_EACH(name, &settings->values->given)
			if (wildcard_matches(need_agent[i], *name))
				return error_new(
					"--pages loads nothing into the program, so it cannot go with --%s",
					*name);
	return NULL;
}

struct error *pages_start(struct collector *collector, pid_t root, bool keep_aslr)
{
	return tracer_start(root, tracing_begin(collector, !keep_aslr && !spawn_can_fix_addresses()));
}
