/// Matches a profile's frames against a typed text, or against the name and file of a function.
#include "query/frame_search.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/regex.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/// `regex` is NULL to look for `text` itself.
static bool contains(const char *subject, const char *text, const regex_t *regex)
{
	return regex ? regexec(regex, subject, 0, NULL, 0) == 0 : strcasestr(subject, text) != NULL;
}

/// Returns whether any frame matched.
static bool mark_containing(const struct stacks *stacks, const char *text, const regex_t *regex,
			    uint8_t *marks)
{
	bool with_folders = strchr(text, '/'), with_line = strchr(text, ':'), any = false;
	SCOPED(memory) bool *name_matches = NEW_ARRAY(bool, stacks->labels.count);
	for (uint32_t row = 1; row < stacks->labels.count; row++) {
		const struct label *label = stacks_label(stacks, row);
		if (label->function == row) // It comes before its lines.
			name_matches[row] = contains(label->name, text, regex);
		bool matches = name_matches[label->function];
		// A whole function stands for its namesakes in other files too.
		if (!matches && label->function != row && *label->file) {
			const char *file = with_folders ? label->file : basename(label->file);
			char place[PATH_MAX];
			if (with_line)
				snprintf(place, sizeof place, "%s:%u", file, label->line);
			matches = contains(with_line ? place : file, text, regex);
		}
		marks[row] |= matches;
		any |= matches;
	}
	return any;
}

void frames_mark_matching(const struct stacks *stacks, const char *text, uint8_t *marks)
{
	if (mark_containing(stacks, text, NULL, marks))
		return;
	regex_t regex;
	SCOPED(error) struct error *no_pattern = pattern_compile(text, REG_ICASE, &regex);
	if (no_pattern)
		return;
	mark_containing(stacks, text, &regex, marks);
	regfree(&regex);
}

void frames_mark_function(const struct stacks *stacks, const char *function, bool any_folder, uint8_t *marks)
{
	static const char separator[] = " in ";
	for (uint32_t row = 1; row < stacks->labels.count; row++) {
		const struct label *label = stacks_label(stacks, row);
		if (!starts_with(function, label->name))
			continue;
		const char *rest = function + strlen(label->name);
		if (!*rest) {
			marks[row] = 1;
		} else if (starts_with(rest, separator) && label->function != row) {
			const char *file = rest + strlen(separator);
			marks[row] |= (any_folder ? strcmp(basename(file), basename(label->file))
						  : strcmp(file, label->file)) == 0;
		}
	}
}
