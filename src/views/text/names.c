/// Shortens the names of functions and programs, keeping the part that tells them apart.
#include "views/text/page.h"

#include "base/memory.h"

#include <string.h>

enum {
	DEEPEST_KEPT = 2, ///< Levels of template arguments in the first attempt.
	LEAST_NAME_COLUMNS = 16,
};

static bool follows(const char *name, const char *at, const char *word)
{
	size_t length = strlen(word);
	return (size_t)(at - name) >= length && memcmp(at - length, word, length) == 0;
}

/// +1 for a bracket that opens template arguments, -1 for one that closes them; 0 in `operator<<` and `->`.
static int bracket_at(const char *name, const char *at)
{
	if (*at != '<' && *at != '>')
		return 0;
	if (follows(name, at, "operator") || (*at == '>' && follows(name, at, "-")) ||
	    follows(name, at, *at == '<' ? "operator<" : "operator>") || follows(name, at, "operator<="))
		return 0;
	return *at == '<' ? 1 : -1;
}

/// Replaces what lies deeper than `kept` brackets with dots. Rust's leading `<T as Trait>` is no level.
static char *without_arguments(const struct page *page, const char *name, int kept)
{
	const char *dots = page_symbol(page, "…", "..");
	struct buffer out = { 0 };
	int depth = 0, floor = 0;
	for (const char *at = name; *at; at++) {
		int bracket = bracket_at(name, at);
		floor += bracket > 0 && at == name;
		depth -= bracket < 0 && depth;
		floor = LESSER(floor, depth + (at == name));
		if (depth <= kept + floor)
			buffer_add(&out, at, 1);
		if (bracket > 0 && depth++ == kept + floor)
			buffer_add(&out, dots, strlen(dots));
	}
	buffer_add(&out, "", 1);
	return (char *)out.items;
}

/// Rust's `<a::Type as b::Trait>::method` becomes `a::Type::method`.
static void drop_trait(char *name)
{
	char *as = *name == '<' ? strstr(name, " as ") : NULL;
	int depth = 1;
	for (char *at = as; at && *at; at++) {
		depth += bracket_at(name, at);
		if (!depth) {
			memmove(as, at + 1, strlen(at));
			memmove(name, name + 1, strlen(name));
			return;
		}
	}
}

char *page_fit_name(const struct page *page, const char *name, size_t columns)
{
	SCOPED(memory) char *fitted = string_copy(name);
	for (int kept = DEEPEST_KEPT; kept >= 0 && page_measure(page, fitted) > columns; kept--) {
		free(fitted);
		fitted = without_arguments(page, name, kept);
	}
	if (page_measure(page, fitted) > columns)
		drop_trait(fitted);
	const char *tail = fitted;
	for (const char *scope; page_measure(page, tail) > columns && (scope = strstr(tail, "::"));) {
		// A closure or an operator says little without the name before it.
		if (!strstr(scope + 2, "::") && (scope[2] == '{' || strncmp(scope + 2, "operator", 8) == 0))
			break;
		tail = scope + 2;
	}
	return page_cut(page, tail, columns);
}

/// With its folder, where every package has a file of that name.
static const char *short_path(const char *path)
{
	const char *name = basename(path);
	if (name == path || (strcmp(name, "__init__.py") != 0 && strcmp(name, "mod.rs") != 0))
		return name;
	const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
	return slash ? slash + 1 : path;
}

char *page_fit_label(const struct page *page, const struct label *label, size_t columns)
{
	const char *module = label->started_as ? label->started_as : label->module;
	const char *path = *label->file ? label->file : label->flags & LABEL_UNNAMED ? "" : module;
	SCOPED(memory)
	char *where = string_format(label->line ? "%s:%u" : "%s", short_path(path), label->line);
	size_t name_columns = LESSER(page_measure(page, label->name), LEAST_NAME_COLUMNS);
	size_t where_columns = page_measure(page, where) + 2;
	bool dispensable = !label->line && page_measure(page, label->name) + where_columns > columns;
	if (!*path || dispensable || name_columns + where_columns > columns)
		return page_fit_name(page, label->name, columns);
	SCOPED(memory) char *name = page_fit_name(page, label->name, columns - where_columns);
	return string_format("%s  %s", name, where);
}

char *page_fit_command(const struct page *page, const char *command, size_t columns)
{
	const char *slash = memrchr(command, '/', strcspn(command, " '"));
	return page_cut(page, slash ? slash + 1 : command, columns);
}

char *page_fit_process(const struct page *page, const char *command, int32_t pid, size_t columns)
{
	SCOPED(memory) char *id = string_format("(%d)", pid);
	SCOPED(memory)
	char *name = page_fit_command(page, command, columns - LESSER(strlen(id) + 1, columns));
	return string_format("%s%s%s", name, *name ? " " : "", id);
}
