/// Finds the source files that a profile names, within the allowed folders.
#include "views/http/sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"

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

struct error *sources_read(const struct sources *sources, const struct profile *profile, const char *name,
			   struct source_file *out)
{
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
