#include "views/export/exporter.h"

#include "query/choices.h"

#include <strings.h>

extern const struct exporter folded_exporter;

// clang-format off
const struct exporter *const exporters[] = {
	&folded_exporter,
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
