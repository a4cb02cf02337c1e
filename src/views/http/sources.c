/// Finds the source files that a profile names, within the allowed folders.
#include "views/http/sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_SOURCE_BYTES (16 * MIB)

struct path_map {
	char *old;
	const char *new; ///< One of the folders.
};

struct sources {
	ARRAY(char *) folders; ///< Absolute, and without links.
	ARRAY(struct path_map) maps;
};

static struct error *allow_folder(struct sources *sources, const char *folder)
{
	SCOPED(memory) char *real = realpath(folder, NULL);
	struct stat status;
	if (!real || stat(real, &status) != 0)
		return error_from_errno(errno, "cannot use %s as a folder of source files", folder);
	if (!S_ISDIR(status.st_mode))
		return error_new("%s is not a folder", folder);
	array_add(&sources->folders, TAKE(real));
	return NULL;
}

struct error *sources_new(const struct text_list *folders, const struct text_list *maps, struct sources **out)
{
	SCOPED(sources) struct sources *sources = NEW(struct sources);
	ARRAY_EACH(folder, folders)
		TRY(allow_folder(sources, *folder));
	if (!folders->count)
		TRY(allow_folder(sources, "."));
	ARRAY_EACH(map, maps) {
		const char *equals = strchr(*map, '=');
		if (!equals || equals == *map || !equals[1])
			return error_new("'%s' is not a map of paths; write one as /build/app=src", *map);
		TRY(allow_folder(sources, equals + 1));
		array_add(&sources->maps, { string_copy_n(*map, (size_t)(equals - *map)),
					    sources->folders.items[sources->folders.count - 1] });
	}
	*out = TAKE(sources);
	return NULL;
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	ARRAY_EACH(folder, &sources->folders)
		free(*folder);
	ARRAY_EACH(map, &sources->maps)
		free(map->old);
	array_free(&sources->folders);
	array_free(&sources->maps);
	free(sources);
}

/// The part of `path` below `folder`, or NULL.
static const char *below(const char *folder, const char *path)
{
	size_t length = strlen(folder);
	while (length && folder[length - 1] == '/')
		length--;
	return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/// The real path of a regular file, or NULL. The caller frees it.
static char *existing(const char *folder, const char *name)
{
	SCOPED(memory) char *path = *name == '/' ? string_copy(name) : string_format("%s/%s", folder, name);
	SCOPED(memory) char *real = realpath(path, NULL);
	struct stat status;
	return real && stat(real, &status) == 0 && S_ISREG(status.st_mode) ? TAKE(real) : NULL;
}

/// Tries ever shorter ends of the path in each folder.
static char *guess(const struct sources *sources, const char *name)
{
	for (const char *end = name; *end; end += strcspn(end, "/")) {
		end += strspn(end, "/");
		ARRAY_EACH(folder, &sources->folders) {
			char *found = existing(*folder, end);
			if (found)
				return found;
		}
	}
	return NULL;
}

static char *find(const struct sources *sources, const struct profile *profile, const char *name,
		  bool *guessed)
{
	ARRAY_EACH(map, &sources->maps) {
		const char *rest = below(map->old, name);
		char *found = rest ? existing(map->new, rest) : NULL;
		if (found)
			return found;
	}
	char *found = existing(profile_text(profile, profile->run.directory), name);
	*guessed = !found;
	return found ? found : guess(sources, name);
}

/// The word that names a function where it is defined: "push" for "ns::Stack<int>::push". NULL for `main`,
/// which any file may have, and for names that no source spells, such as "<module>". The caller frees it.
static char *defining_word(const struct label *label)
{
	const char *name = label->name, *start = NULL, *end = NULL;
	int depth = 0;
	for (const char *at = name; *at && (depth || *at != '.' || label->flags & LABEL_SCRIPT); at++) {
		depth += !!strchr("<({[", *at) - !!strchr(">)}]", *at);
		if (depth || !(isalnum((unsigned char)*at) || *at == '_'))
			continue;
		start = end == at ? start : at;
		end = at + 1;
	}
	SCOPED(memory) char *word = start ? string_copy_n(start, (size_t)(end - start)) : NULL;
	return word && strcmp(word, "main") != 0 ? TAKE(word) : NULL;
}

/// Whether two paths end in the same folder and base name.
static bool has_same_folder(const char *a, const char *b)
{
	const char *a_at = strchr(a, '\0'), *b_at = strchr(b, '\0');
	int slash_count = 0;
	while (slash_count < 2 && a_at > a && b_at > b && *--a_at == *--b_at)
		slash_count += *a_at == '/' || (a_at == a && slash_count && b_at > b && b_at[-1] == '/');
	return slash_count == 2;
}

/// Whether a file that was found elsewhere can be the one called `name`: it has all the recorded lines, and
/// names most of their functions. Where there is no function to look for, its folder must have the same name.
static bool fits_frames(const struct stacks *stacks, const char *name, const struct source_file *file)
{
	size_t line_count = 1, found_count = 0, missing_count = 0;
	for (const char *at = file->text; *at; at++)
		line_count += *at == '\n' || (*at == '\r' && at[1] != '\n');
	SCOPED(memory) bool *is_checked = NEW_ARRAY(bool, stacks->labels.count);
	ARRAY_EACH(label, &stacks->labels) {
		if (!label->line || strcmp(label->file, name) != 0)
			continue;
		if (label->line > line_count)
			return false;
		SCOPED(memory) char *word = is_checked[label->function] ? NULL : defining_word(label);
		is_checked[label->function] = true;
		if (word && strcasestr(file->text, word))
			found_count++;
		else if (word)
			missing_count++;
	}
	return found_count || missing_count ? found_count > missing_count : has_same_folder(name, file->path);
}

struct error *sources_read(const struct sources *sources, const struct stacks *stacks, const char *name,
			   struct source_file *out)
{
	const struct profile *profile = stacks->profile;
	SCOPED(source_file) struct source_file file = { 0 };
	file.path = find(sources, profile, name, &file.guessed);
	if (!file.path)
		return error_new(
			"%s was not found; say where it is with --source-dir DIR or --source-map OLD=NEW",
			name);
	bool allowed = false;
	ARRAY_EACH(folder, &sources->folders)
		allowed |= below(*folder, file.path) != NULL;
	if (!allowed)
		return error_new(
			"%s lies outside the folders that may be shown; add one with --source-dir DIR", name);

	size_t size = 0;
	TRY(file_read(file.path, MAX_SOURCE_BYTES, &file.text, &size));
	if (strlen(file.text) != size)
		return error_new("%s is not UTF-8 or another 8-bit text", file.path);
	if (file.guessed && !fits_frames(stacks, name, &file))
		return error_new("%s was not found, and %s may be another file of that name; say where it is "
				 "with --source-map OLD=NEW",
				 name, file.path);
	struct stat status;
	uint64_t started_s = profile->run.started_unix_ns / NS_PER_S;
	file.newer = started_s && stat(file.path, &status) == 0 && status.st_mtime > (time_t)started_s;
	*out = file;
	file = (struct source_file){ 0 };
	return NULL;
}

void drop_source_file(struct source_file *file)
{
	free(file->path);
	free(file->text);
}
