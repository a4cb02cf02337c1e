/// Notes in a profile the modules for which no function names were found.
#include "symbols/notes.h"

#include "base/memory.h"

#include <string.h>

#define KIND "names"

enum {
	/// A script can run hundreds of programs, and the summary has one screen.
	MAX_LISTED = 4,
	/// A stripped module is worth a note if it is this near the allocator in a twentieth of some metric.
	NEAR_FRAMES = 4,
	WORTH_ONE_IN = 20,
};

static void remove_notes(struct profile *profile)
{
	size_t kept = 0;
	ARRAY_EACH(note, &profile->notes)
		if (strcmp(profile_text(profile, note->kind), KIND) != 0)
			profile->notes.items[kept++] = *note;
	profile->notes.count = kept;
}

static void note_stripped(struct profile *profile, const char *const *names, size_t count)
{
	SCOPED(array) struct buffer list = { 0 };
	for (size_t i = 0; i < LESSER(count, MAX_LISTED); i++) {
		buffer_add_text(&list, !i ? "" : i + 1 == count ? " and " : ", ");
		buffer_add_text(&list, names[i]);
	}
	if (count > MAX_LISTED) {
		SCOPED(memory) char *rest = string_format(" and %zu more", count - MAX_LISTED);
		buffer_add_text(&list, rest);
	}
	profile_note(profile, KIND, 0, "%.*s %s stripped, so frames show as offsets; %s.", (int)list.count,
		     (const char *)list.items, count == 1 ? "is" : "are",
		     profile->resources.items[RESOURCE_HEAP].missing // That command takes only our own files.
			     ? "debug files in /usr/lib/debug would name them"
			     : "heaptally symbolize names them from debug files");
}

struct weight {
	uint64_t calls, bytes, peak_bytes;
	const struct site *last_site;
	bool has_other_resources;
};

static void add_weight(struct weight *weight, const struct site *site)
{
	if (weight->last_site == site)
		return;
	weight->last_site = site;
	if (site->resource != RESOURCE_HEAP) {
		weight->has_other_resources = true;
		return;
	}
	weight->calls += site->allocated.count;
	weight->bytes += site->allocated.bytes;
	weight->peak_bytes += site->at_peak.bytes;
}

/// Gives each module the sites that are likely to be named after it. The caller frees the array.
static struct weight *weigh_modules(const struct profile *profile, struct weight *all)
{
	struct weight *weights = NEW_ARRAY(struct weight, profile->modules.count);
	ROWS_EACH(site, &profile->sites) {
		add_weight(all, site);
		const struct node *node = &profile->nodes.items[site->node];
		for (int depth = 0; depth < NEAR_FRAMES && node != profile->nodes.items; depth++) {
			add_weight(&weights[profile->frames.items[node->frame].module], site);
			node = &profile->nodes.items[node->parent];
		}
	}
	return weights;
}

static bool matters(const struct weight *weight, const struct weight *all)
{
	return !all->last_site || weight->has_other_resources || weight->calls > all->calls / WORTH_ONE_IN ||
	       weight->bytes > all->bytes / WORTH_ONE_IN ||
	       weight->peak_bytes > all->peak_bytes / WORTH_ONE_IN;
}

void notes_update(struct profile *profile, const bool *stripped)
{
	remove_notes(profile);
	SCOPED(array) ARRAY(const char *) stripped_names = { 0 };
	size_t unreadable_count = 0;
	struct weight all = { 0 };
	SCOPED(memory) struct weight *weights = weigh_modules(profile, &all);
	ROWS_EACH(module, &profile->modules) {
		if (module->names != NAMES_NONE)
			continue;
		const char *name = basename(profile_text(profile, module->path));
		size_t row = (size_t)(module - profile->modules.items);
		if (stripped[row] && matters(&weights[row], &all))
			array_add(&stripped_names, name);
		if (!stripped[row] && unreadable_count++ < MAX_LISTED)
			profile_note(profile, KIND, 0, "Frames in %s show as offsets: %s.", name,
				     profile_text(profile, module->names_detail));
	}
	if (unreadable_count > MAX_LISTED)
		profile_note(profile, KIND, 0, "Frames in %zu more missing or changed files show as offsets.",
			     unreadable_count - MAX_LISTED);
	if (stripped_names.count)
		note_stripped(profile, stripped_names.items, stripped_names.count);
}
