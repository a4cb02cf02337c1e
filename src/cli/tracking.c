#include "cli/tracking.h"

#include "base/memory.h"
#include "base/suggest.h"
#include "collect/collector.h"
#include "wire/trackers.h"

#include <stdio.h>
#include <string.h>

static const struct {
	const char *name, *resources, *summary;
} trackers[] = {
#define X(name, resources, summary) { #name, resources, summary },
	TRACKERS(X)
#undef X
};

static _Noreturn void list_trackers(void)
{
	static const char format[] = "%-12s %-32s %s\n";
	printf(format, "Tracker", "Resources (for --resource)", "What it records");
	printf(format, "memory", "memory", "the heap; the only tracker that is on by default");
	for (size_t i = 0; i < LENGTH(trackers); i++)
		printf(format, trackers[i].name, trackers[i].resources, trackers[i].summary);
	exit(fflush(stdout) != 0);
}

static struct error *choose(const char *name, struct tracking *tracking)
{
	if (strcasecmp(name, "list") == 0)
		list_trackers();
	if (strcasecmp(name, "memory") == 0 || strcasecmp(name, "heap") == 0) {
		tracking->ignores_heap = false;
		return NULL;
	}
	struct suggestion suggestion = { .typed = name };
	suggestion_offer(&suggestion, "memory");
	for (size_t i = 0; i < LENGTH(trackers); i++) {
		if (strcasecmp(name, trackers[i].name) == 0) {
			tracking->trackers |= 1u << i;
			return NULL;
		}
		suggestion_offer(&suggestion, trackers[i].name);
	}
	if (suggestion.best)
		return error_new("there is no tracker '%s'; did you mean %s?", name, suggestion.best);
	return error_new("there is no tracker '%s'; --track list shows those that there are", name);
}

struct error *tracking_parse(const char *text, void *field)
{
	struct tracking *tracking = field;
	if (!text[strspn(text, ", \t")])
		return error_new("it needs a tracker's name; --track list shows those that there are");
	tracking->ignores_heap |= !tracking->is_chosen;
	tracking->is_chosen = true;
	SCOPED(memory) char *copy = string_copy(text);
	for (char *rest = copy, *name; (name = strsep(&rest, ", \t"));)
		if (*name)
			TRY(choose(name, tracking));
	return NULL;
}
