/// Parses --track, which chooses the resources to record.
#include "record/options.h"

#include "base/memory.h"
#include "base/suggest.h"
#include "collect/collector.h"
#include "wire/trackers.h"

#include <dlfcn.h>
#include <errno.h>
#include <heaptally_tracker.h>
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
	static const char format[] = "%-12s %-38s %s\n";
	printf(format, "Tracker", "Resources (for --resource)", "What it records");
	printf(format, "memory", "memory", "the heap; the only tracker that is on by default");
	for (size_t i = 0; i < LENGTH(trackers); i++)
		printf(format, trackers[i].name, trackers[i].resources, trackers[i].summary);
	printf(format, "./NAME.so", "its own", "a tracker that `heaptally module` built");
	exit(fflush(stdout) != 0);
}

/// A library that cannot be loaded is better refused here than missed in every process.
static struct error *check_module(const char *name, const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		return error_new("cannot load %s; `heaptally module` builds a tracker from a description",
				 dlerror());
	const struct heaptally_tracker *tracker = dlsym(library, "heaptally_tracker");
	struct error *err = NULL;
	if (!tracker)
		err = error_new("%s is not a tracker; `heaptally module` builds one", name);
	else if (tracker->version != HEAPTALLY_TRACKER_VERSION)
		err = error_new("%s is a tracker of version %u, not %d; build it again", name,
				tracker->version, HEAPTALLY_TRACKER_VERSION);
	dlclose(library);
	return err;
}

static struct error *choose_module(const char *name, struct tracking *tracking)
{
	SCOPED(memory) char *path = realpath(name, NULL);
	if (!path)
		return error_from_errno(errno, "cannot find %s", name);
	TRY(check_module(name, path));
	size_t used = 0, count = 0;
	for (; tracking->module_paths[used]; count++)
		used += strlen(tracking->module_paths + used) + 1;
	if (count == MAX_TRACKER_MODULES || used + strlen(path) + 3 > TRACKER_PATHS_BYTES)
		return error_new("at most %d trackers can be loaded, with %d bytes of paths in all",
				 MAX_TRACKER_MODULES, TRACKER_PATHS_BYTES);
	memcpy(tracking->module_paths + used, path, strlen(path));
	return NULL;
}

static struct error *choose(const char *name, struct tracking *tracking)
{
	if (strcasecmp(name, "list") == 0)
		list_trackers();
	if (strcasecmp(name, "memory") == 0 || strcasecmp(name, "heap") == 0) {
		tracking->ignores_heap = false;
		return NULL;
	}
	if (strpbrk(name, "/."))
		return choose_module(name, tracking);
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
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		item += strspn(item, " \t");
		for (char *end = item + strlen(item); end > item && strchr(" \t", end[-1]);)
			*--end = '\0';
		// Blanks divide names too, but may be part of a path.
		const char *dividers = strchr(item, '/') && access(item, F_OK) == 0 ? "" : " \t";
		for (char *name; (name = strsep(&item, dividers));)
			if (*name)
				TRY(choose(name, tracking));
	}
	return NULL;
}
