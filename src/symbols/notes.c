#include "symbols/notes.h"

#include "base/memory.h"

#include <string.h>

#define KIND "names"

enum {
	/// A script can run hundreds of programs, and the summary has one screen.
	MAX_LISTED = 4
};

static void remove_notes(struct profile *profile)
{
	size_t kept = 0;
	ARRAY_EACH(note, &profile->notes)
		if (strcmp(profile_text(profile, note->kind), KIND) != 0)
			profile->notes.items[kept++] = *note;
	profile->notes.count = kept;
}

static void add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static void note_stripped(struct profile *profile, const char *const *names, size_t count)
{
	SCOPED(array) struct buffer list = { 0 };
	for (size_t i = 0; i < LESSER(count, MAX_LISTED); i++) {
		add_text(&list, !i ? "" : i + 1 == count ? " and " : ", ");
		add_text(&list, names[i]);
	}
	if (count > MAX_LISTED) {
		SCOPED(memory) char *rest = string_format(" and %zu more", count - MAX_LISTED);
		add_text(&list, rest);
	}
	profile_note(profile, KIND, 0,
		     "%.*s %s stripped, so frames there show as offsets; heaptally symbolize names them once "
		     "debug files are installed, or with --debuginfod.",
		     (int)list.count, (const char *)list.items, count == 1 ? "is" : "are");
}

void notes_update(struct profile *profile, const bool *stripped)
{
	remove_notes(profile);
	SCOPED(array) ARRAY(const char *) stripped_names = { 0 };
	size_t unreadable_count = 0;
	ROWS_EACH(module, &profile->modules) {
		if (module->names != NAMES_NONE)
			continue;
		const char *name = basename(profile_text(profile, module->path));
		if (stripped[module - profile->modules.items])
			array_add(&stripped_names, name);
		else if (unreadable_count++ < MAX_LISTED)
			profile_note(profile, KIND, 0, "Frames in %s show as offsets: %s.", name,
				     profile_text(profile, module->names_detail));
	}
	if (unreadable_count > MAX_LISTED)
		profile_note(profile, KIND, 0, "Frames in %zu more missing or changed files show as offsets.",
			     unreadable_count - MAX_LISTED);
	if (stripped_names.count)
		note_stripped(profile, stripped_names.items, stripped_names.count);
}
