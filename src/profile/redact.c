/// Removes what identifies a user or a machine from a profile, for --redact.
#include "profile/redact.h"

#include "base/memory.h"
#include "profile/install_paths.h"

#include <ctype.h>
#include <string.h>

#define GAP "/.../"

enum text_kind {
	TEXT_NAME, ///< One that the program chose, which may hold a path.
	TEXT_PUBLIC,
	TEXT_SENTENCE,
	TEXT_CODE_PATH,
	TEXT_DATA_PATH, ///< Or else a name.
	TEXT_COMMAND, ///< Of a process, or of the run.
	TEXT_PRIVATE,
};

#define TEXT(table, type, field, what) \
	{ \
		offsetof(struct profile, table), offsetof(struct type, field), what \
	}

/// Every other column of strings holds names.
static const struct {
	size_t table_offset, column_offset;
	enum text_kind kind;
} text_kinds[] = {
	TEXT(run, run, command, TEXT_COMMAND),
	TEXT(run, run, host, TEXT_PRIVATE),
	TEXT(run, run, directory, TEXT_PRIVATE),
	TEXT(notes, note, text, TEXT_SENTENCE),
	TEXT(processes, process, command, TEXT_COMMAND),
	TEXT(processes, process, executable, TEXT_CODE_PATH),
	TEXT(processes, process, host, TEXT_PRIVATE),
	TEXT(processes, process, title, TEXT_PRIVATE),
	TEXT(ledgers, ledger, command, TEXT_PRIVATE),
	TEXT(ram_files, ram_file, name, TEXT_PRIVATE),
	TEXT(ram_files, ram_file, program, TEXT_PRIVATE),
	TEXT(modules, module, path, TEXT_CODE_PATH),
	TEXT(modules, module, names_detail, TEXT_PRIVATE),
	TEXT(places, place, file, TEXT_CODE_PATH),
	TEXT(holder_paths, holder_path, file, TEXT_CODE_PATH),
	TEXT(variables, variable, file, TEXT_CODE_PATH),
	TEXT(unreleased_resources, unreleased, text, TEXT_PRIVATE),
	TEXT(page_dumps, page_dump, command, TEXT_PRIVATE),
	TEXT(ledger_items, ledger_item, name, TEXT_DATA_PATH),
	TEXT(page_areas, page_area, name, TEXT_DATA_PATH),
	TEXT(holders, holder, name, TEXT_DATA_PATH),
	TEXT(suppressions, suppression, name, TEXT_SENTENCE),
	TEXT(suppressions, suppression, frames, TEXT_PUBLIC),
};

static enum text_kind text_kind_of(const struct table *table, const struct column *column)
{
	for (size_t i = 0; i < LENGTH(text_kinds); i++)
		if (text_kinds[i].table_offset == table->offset &&
		    text_kinds[i].column_offset == column->offset)
			return text_kinds[i].kind;
	return TEXT_NAME;
}

/// Keeps the base name, and what is the same for everybody: the part by which reports tell installed code,
/// and a package's name.
static char *redact_path(const char *path)
{
	const char *name = basename(path);
	if (name == path)
		return string_copy(path);
	const struct install_path *installed = install_path_find(path, INSTALL_ANY);
	if (!installed)
		return string_format("%s%s", &GAP[*path != '/'], name);
	size_t length = strlen(installed->part);
	if (installed->kinds & (INSTALL_PYTHON_PACKAGE | INSTALL_JULIA_PACKAGE)) {
		const char *part = strstr(path, installed->part), *package_end = strchr(part + length, '/');
		return package_end ? string_format("/...%.*s" GAP "%s", (int)(package_end - part), part, name)
				   : string_format("/...%s", part);
	}
	length -= installed->part[length - 1] == '/';
	return string_format("%s%.*s" GAP "%s", installed->is_prefix ? "" : "/...", (int)length,
			     installed->part, name);
}

/// A folder's name may hold anything, so all goes from `start` to the last slash.
static char *cut_folders(const char *text, const char *start)
{
	const char *last = start ? strrchr(start, '/') : NULL;
	if (!last || last == start)
		return string_copy(text);
	return string_format("%.*s" GAP "%s", (int)(start - text), text, last + 1);
}

char *redact_name(const char *name)
{
	// A slash after a letter is part of a name, such as net/http.Serve or operator/.
	const char *slash = strchr(name, '/');
	while (slash && slash > name && isalnum((unsigned char)slash[-1]))
		slash = strchr(slash + 1, '/');
	return cut_folders(name, slash);
}

static char *redact_sentence(const char *text)
{
	const char *start = strchr(text, '/');
	while (start && start > text && start[-1] != ' ')
		start--;
	return cut_folders(text, start);
}

/// Not the command's first word, which a program may have rewritten.
static const char *program_name(const struct profile *profile, const struct table *table, const void *row)
{
	const struct process *process = row;
	if (table->offset != offsetof(struct profile, processes))
		process = &profile->processes.items[profile->processes.count > 1];
	if (process->merged_count)
		return profile_text(profile, process->command);
	return process->executable ? basename(profile_text(profile, process->executable)) : "[program]";
}

static char *redact_text(enum text_kind kind, const char *text)
{
	switch (kind) {
	case TEXT_PUBLIC:
		return string_copy(text);
	case TEXT_SENTENCE:
		return redact_sentence(text);
	case TEXT_CODE_PATH:
		return redact_path(text);
	case TEXT_DATA_PATH:
		return *text == '/' ? string_copy("[file]") : redact_name(text);
	case TEXT_NAME:
		return redact_name(text);
	default:
		return string_copy("");
	}
}

static bool holds_text(const struct column *column)
{
	return column->refers && strcmp(column->refers, "strings") == 0;
}

void redact_row(const struct profile *profile, const struct table *table, void *row, struct string_pool *pool)
{
	for (const struct column *column = table->columns; column->name; column++) {
		text_id old = holds_text(column) ? (text_id)column_get(column, row) : 0;
		if (!old)
			continue;
		enum text_kind kind = text_kind_of(table, column);
		SCOPED(memory)
		char *text = kind == TEXT_COMMAND ? string_copy(program_name(profile, table, row))
						  : redact_text(kind, profile_text(profile, old));
		column_set(column, row, string_pool_intern(pool, text));
	}
}

/// Without its folders, such a rule would hide the leaks of other files too.
static bool names_folder(const char *rule)
{
	for (const char *slash = rule; (slash = strchr(slash, '/')); slash++)
		if (slash - rule < 2 || strncmp(slash - 2, ":*", 2) != 0)
			return true;
	return false;
}

void profile_redact(struct profile *profile)
{
	size_t kept = 0;
	ARRAY_EACH(rule, &profile->suppressions)
		if (!names_folder(profile_text(profile, rule->frames)))
			profile->suppressions.items[kept++] = *rule;
	if (kept < profile->suppressions.count)
		profile_note(profile, "redacted", 0,
			     "Suppressions that name a folder were removed (--redact), so their leaks show.");
	profile->suppressions.count = kept;

	// The run takes its command from the first process, so it has to come before, as it does in the
	// schema.
	struct string_pool pool = { 0 };
	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++) {
		struct any_array rows = table_rows(table, profile);
		for (size_t i = 0; i < rows.count; i++)
			redact_row(profile, table, rows.items + i * table->row_size, &pool);
	}
	string_pool_free(&profile->strings);
	profile->strings = pool;
}
