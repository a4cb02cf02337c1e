/// Compares one line of a suppression with one frame.
#include "query/frame_rules.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/wildcard.h"

#include <string.h>

char *bare_function_name(const char *name)
{
	char *bare = string_copy(name), *out = bare;
	size_t depth = 0;
	for (const char *at = name; *at; at++) {
		if (!depth && starts_with(at, "operator")) { // Its signs are no brackets.
			size_t length = strlen("operator") + strspn(at + strlen("operator"), "<>=-");
			out = mempcpy(out, at, length);
			at += length - 1 + (at[length] == ' ' && at[length + 1] == '<');
		} else if (*at == '{' || (*at == '<' && at > name)) { // Rust writes <Type as Trait>::method.
			if (!depth++ && *at == '{')
				*out++ = '{';
		} else if (depth && (*at == '}' || (*at == '>' && at[-1] != '-'))) {
			if (!--depth && *at == '}')
				*out++ = '}';
		} else if (!depth) {
			*out++ = *at;
		}
	}
	*out = '\0';
	return bare;
}

static bool is_in_glibc(const struct label *label)
{
	const char *file = basename(label->module);
	return starts_with(file, "libc.so") || starts_with(file, "libc-2.") || starts_with(file, "ld-");
}

/// glibc has several symbols for most functions, as in `strdup`, `__strdup` and `__GI___strdup`.
static const char *without_alias_prefix(const char *name)
{
	static const char *const prefixes[] = { "GI_", "libc_", "IO_new_", "IO_" };
	name += strspn(name, "_");
	for (size_t i = 0; i < LENGTH(prefixes); i++) {
		name += starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
		name += strspn(name, "_");
	}
	return name;
}

static bool is_valgrind_name(const char *pattern, const char *name)
{
	static const struct {
		const char *theirs, *ours;
	} names[] = { { "(below main)", "__libc_start_call_main" },
		      { "(below main)", "__libc_start_main" },
		      { "(below main)", "generic_start_main" },
		      { "(below main)", "_start" },
		      { "clone", "clone3" } }; // Under Valgrind, clone3 fails and glibc falls back to clone.
	for (size_t i = 0; i < LENGTH(names); i++)
		if (*pattern == *names[i].theirs && strcmp(pattern, names[i].theirs) == 0 &&
		    strcmp(name, names[i].ours) == 0)
			return true;
	return false;
}

static bool function_matches(const char *pattern, const struct rule_frame *frame)
{
	if (wildcard_matches(pattern, frame->bare) || is_valgrind_name(pattern, frame->bare))
		return true;
	if (frame->is_inlined) { // Valgrind gives these no class or namespace.
		const char *colon = strrchr(frame->bare, ':');
		if ((colon && wildcard_matches(pattern, colon + 1)) ||
		    strcmp(pattern, "UnknownInlinedFun") == 0)
			return true;
	}
	if (!is_in_glibc(&frame->label))
		return false;
	const char *theirs = without_alias_prefix(pattern), *ours = without_alias_prefix(frame->bare);
	return strcmp(theirs, ours) == 0 || is_valgrind_name(theirs, ours);
}

/// Valgrind follows links, so it has /usr/lib/libz.so.1.2.13 where the loader opened /lib/libz.so.1.
static bool module_matches(const char *pattern, const char *path)
{
	if (wildcard_matches(pattern, path))
		return true;
	const char *ours = basename(path), *theirs = basename(pattern);
	return strstr(ours, ".so") && !strpbrk(pattern, "*?") && starts_with(theirs, ours) &&
	       (!theirs[strlen(ours)] || theirs[strlen(ours)] == '.');
}

static bool source_matches(const char *pattern, const struct label *label)
{
	char text[512];
	snprintf(text, sizeof text, "%s:%u", basename(label->file), label->line);
	return wildcard_matches(pattern, basename(label->file)) || wildcard_matches(pattern, text);
}

bool rule_line_matches_field(const struct rule_line *line, const struct rule_frame *frame,
			     enum frame_field field)
{
	const char *pattern = line->text + strnlen(line->text, strlen("fun:"));
	const struct label *label = &frame->label;
	switch (*line->text) {
	case 'f':
		return field == FIELD_NAME &&
		       (wildcard_matches(pattern, label->name) || function_matches(line->bare, frame));
	case 'o':
		return field == FIELD_MODULE && module_matches(pattern, label->module);
	case 's':
		return field == FIELD_SOURCE && source_matches(pattern, label);
	default:
		return field != FIELD_SOURCE &&
		       wildcard_matches(pattern, field == FIELD_NAME   ? label->name
						 : field == FIELD_FILE ? label->file
								       : label->module);
	}
}

bool rule_line_matches(const struct rule_line *line, const struct rule_frame *frame)
{
	for (enum frame_field field = 0; field < FIELD_COUNT; field++)
		if (rule_line_matches_field(line, frame, field))
			return true;
	return false;
}

const char *const *entry_point_callees(const char *entry)
{
	static const struct {
		const char *entry, *callees[3];
	} rows[] = { { "realloc", { "malloc" } },          { "reallocarray", { "malloc", "realloc" } },
		     { "posix_memalign", { "memalign" } }, { "aligned_alloc", { "memalign" } },
		     { "valloc", { "memalign" } },         { "pvalloc", { "memalign" } } };
	static const char *const none[] = { NULL };
	for (size_t i = 0; i < LENGTH(rows); i++)
		if (strcmp(entry, rows[i].entry) == 0)
			return rows[i].callees;
	return none;
}
