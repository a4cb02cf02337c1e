/// The table of the formats that `heaptally export` can write, and the lookup by name.
#include "views/export/exporter.h"

#include "query/choices.h"

#include <strings.h>

extern const struct exporter callgrind_exporter;
extern const struct exporter chrome_exporter;
extern const struct exporter csv_exporter;
extern const struct exporter dhat_exporter;
extern const struct exporter dot_exporter;
extern const struct exporter folded_exporter;
extern const struct exporter malt_exporter, malt_newer_exporter, malt_lua_exporter;
extern const struct exporter massif_exporter;
extern const struct exporter pprof_exporter;
extern const struct exporter rtrace_exporter;
extern const struct exporter speedscope_exporter;
extern const struct exporter sqlite_exporter;
extern const struct exporter svg_exporter;

// clang-format off
const struct exporter *const exporters[] = {
	&folded_exporter,
	&svg_exporter,
	&dot_exporter,
	&speedscope_exporter,
	&callgrind_exporter,
	&pprof_exporter,
	&massif_exporter,
	&dhat_exporter,
	&malt_exporter,
	&malt_newer_exporter,
	&malt_lua_exporter,
	&chrome_exporter,
	&csv_exporter,
	&sqlite_exporter,
	&rtrace_exporter,
	NULL,
};
// clang-format on

struct error *exporter_named(const char *name, const struct exporter **out)
{
	SCOPED(choices) struct choices choices = { 0 };
	for (const struct exporter *const *exporter = exporters; *exporter; exporter++) {
		if (strcasecmp((*exporter)->name, name) == 0) {
			*out = *exporter;
			return NULL;
		}
		choices_add(&choices, (*exporter)->name);
	}
	return choices_refuse(&choices, "format", name);
}
