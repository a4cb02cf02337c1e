/// Caches resolved names on disk, under $XDG_CACHE_HOME.
#include "symbols/name_cache.h"

#include "base/memory.h"
#include "base/units.h"
#include "profile/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

/// Smaller uncompressed DWARF is read as quickly as an entry.
#define MIN_DWARF_BYTES MIB
#define MAX_CACHE_BYTES (32 * MIB)

enum {
	MAX_ENTRIES = 256,
	/// Loading an entry must stay cheap for a run that needs little of it.
	MAX_ENTRY_PLACES = 100000,
};

struct entry {
	char name[NAME_MAX + 1];
	uint64_t bytes;
	time_t used;
};

/// The cache's folder, or NULL if there is none that only this user can write.
static char *find_folder(bool create)
{
	const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	SCOPED(memory) char *path = NULL;
	if (base && *base == '/')
		path = string_format("%s/heaptally/names", base);
	else if (home && *home == '/')
		path = string_format("%s/.cache/heaptally/names", home);
	else
		return NULL;

	// Under sudo, HOME may be another user's, who could not remove what we left there.
	struct stat status;
	bool is_ours = false;
	for (char *end = path; create && *end;) {
		end = strchrnul(end + 1, '/');
		SCOPED(memory) char *part = string_copy_n(path, (size_t)(end - path));
		if (stat(part, &status) == 0)
			is_ours = status.st_uid == geteuid();
		else if (is_ours)
			mkdir(part, 0700);
	}
	bool is_private = lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
			  status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
	return is_private ? TAKE(path) : NULL;
}

static uint64_t hash_status(const struct stat *status, uint64_t seed)
{
	uint64_t facts[] = { (uint64_t)status->st_size, (uint64_t)status->st_mtim.tv_sec,
			     (uint64_t)status->st_mtim.tv_nsec };
	return XXH3_64bits_withSeed(facts, sizeof facts, seed);
}

char *name_cache_key(const struct module_files *files)
{
	const struct elf_file *dwarf = module_files_dwarf(files);
	GElf_Shdr header;
	struct stat self;
	if (!dwarf || !gelf_getshdr(elf_file_section(dwarf, ".debug_info"), &header) ||
	    (header.sh_size < MIN_DWARF_BYTES && !(header.sh_flags & SHF_COMPRESSED)) ||
	    stat("/proc/self/exe", &self) < 0)
		return NULL;
	uint64_t hash = hash_status(&self, 0);
	for (size_t i = 0; i < LENGTH(files->all); i++)
		if (files->all[i])
			hash = hash_status(&files->all[i]->status, hash + i);
	if (!*dwarf->build_id) {
		// Packages give their files fixed times, so those alone would not tell two builds apart.
		const struct stat *status = &dwarf->status;
		uint64_t facts[] = { status->st_dev, status->st_ino, (uint64_t)status->st_ctim.tv_sec,
				     (uint64_t)status->st_ctim.tv_nsec };
		hash = XXH3_64bits_withSeed(facts, sizeof facts, hash);
	}
	return string_format("%.64s-%016" PRIx64, *dwarf->build_id ? dwarf->build_id : "file", hash);
}

struct profile *name_cache_load(const char *key)
{
	SCOPED(memory) char *folder = find_folder(false);
	if (!folder)
		return NULL;
	SCOPED(memory) char *path = string_format("%s/%s", folder, key);
	SCOPED(profile) struct profile *names = NULL;
	SCOPED(error) struct error *err = profile_load(path, PART_NAMES, &names);
	if (err || names->damage)
		return NULL;
	utimensat(AT_FDCWD, path, NULL, 0); // Its time tells when it was last of use.
	return TAKE(names);
}

static int newest_first(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->used, ((const struct entry *)left)->used);
}

static void remove_oldest(const char *folder)
{
	SCOPED(dir) DIR *dir = opendir(folder);
	SCOPED(array) ARRAY(struct entry) entries = { 0 };
	for (const struct dirent *found; dir && (found = readdir(dir));) {
		struct stat status;
		if (fstatat(dirfd(dir), found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		struct entry *entry = array_extend(&entries, 1);
		*entry = (struct entry){ .bytes = (uint64_t)status.st_size, .used = status.st_mtime };
		snprintf(entry->name, sizeof entry->name, "%s", found->d_name);
	}
	array_sort(&entries, newest_first);
	uint64_t bytes = 0;
	for (size_t i = 0; i < entries.count; i++) {
		bytes += entries.items[i].bytes;
		if (i >= MAX_ENTRIES || bytes > MAX_CACHE_BYTES)
			unlinkat(dirfd(dir), entries.items[i].name, 0);
	}
}

void name_cache_store(const char *key, struct profile *names)
{
	SCOPED(memory) char *folder = find_folder(true);
	if (!folder)
		return;
	SCOPED(memory) char *path = string_format("%s/%s", folder, key);
	if (names->places.count > MAX_ENTRY_PLACES) {
		unlink(path);
		return;
	}
	error_free(profile_save(names, path, NULL));
	remove_oldest(folder);
}
