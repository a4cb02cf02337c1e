/// Finds and opens the binary and the debug files that match a module.
#include "symbols/module_files.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/// What a file must match to be accepted.
struct wanted {
	const char *build_id; ///< Decides, if it is not empty and the file has one too.
	bool has_crc;
	uint32_t crc;
	uint64_t file_bytes, modified_ns;
};

struct search {
	const char *root; ///< The sysroot, or "".
	ARRAY(const char *) debug_dirs; ///< The user's, then the system's.
	struct remote *remote;
	struct module_files *files;
	struct wanted wanted;
	struct elf_file *found; ///< The best match so far.
};

PRINTF(2) static void add_trouble(struct module_files *files, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *clause = string_vformat(format, arguments);
	va_end(arguments);
	if (strstr(files->search_log, clause))
		return;
	SCOPED(memory) char *before = files->search_log;
	files->search_log = string_format("%s; %s", before, clause);
}

static bool has_dwarf(const struct elf_file *file)
{
	return file && elf_file_section(file, ".debug_info");
}

static bool has_symtab(const struct elf_file *file)
{
	return file && elf_file_section(file, ".symtab");
}

static bool is_build_id(const char *text)
{
	return strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

static char *folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? string_copy_n(path, (size_t)(slash - path)) : string_copy(".");
}

static struct error *check_match(const struct elf_file *file, const struct wanted *wanted)
{
	if (*wanted->build_id && (*file->build_id || !wanted->has_crc))
		return strcmp(file->build_id, wanted->build_id) == 0
			       ? NULL
			       : error_new("from another build (its build id differs)");
	if (wanted->has_crc)
		return elf_file_crc(file) == wanted->crc
			       ? NULL
			       : error_new("from another build (its checksum differs)");
	if (!wanted->file_bytes)
		return error_new("it has no build id, so it may not be the file that ran");
	if ((uint64_t)file->status.st_size != wanted->file_bytes ||
	    elf_file_modified_ns(file) != wanted->modified_ns)
		return error_new("changed since it ran (its size or time differs)");
	return NULL;
}

/// NULL unless the file matches. One that exists and does not match is noted in the search log.
static struct elf_file *open_matching(struct search *search, int held_fd, const char *path)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	SCOPED(error)
	struct error *err = held_fd ? elf_file_from_fd(held_fd, path, &file) : elf_file_open(path, &file);
	if (!err)
		err = check_match(file, &search->wanted);
	if (!err)
		return TAKE(file);
	if (error_number(err) != ENOENT && error_number(err) != ENOTDIR)
		add_trouble(search->files, "%s: %s", path, error_text(err));
	return NULL;
}

static struct elf_file *find_binary(struct search *search, const char *path, int held_fd)
{
	struct elf_file *file = held_fd ? open_matching(search, held_fd, path) : NULL;
	SCOPED(memory) char *rooted = string_format("%s%s", search->root, path);
	if (!file)
		file = open_matching(search, 0, rooted);
	if (!file && !*search->files->search_log)
		add_trouble(search->files, "%s: no such file", rooted);
	ARRAY_EACH(folder, &search->debug_dirs) {
		if (file)
			break;
		SCOPED(memory) char *copy = string_format("%s/%s", *folder, basename(path));
		file = open_matching(search, 0, copy);
	}
	return file;
}

/// Does nothing once DWARF has been found. Until then, a file with symbols alone is kept.
PRINTF(2) static void try_debug_file(struct search *search, const char *format, ...)
{
	if (has_dwarf(search->found))
		return;
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *path = string_vformat(format, arguments);
	va_end(arguments);

	const struct elf_file *binary = search->files->binary;
	if (binary && strcmp(path, binary->path) == 0)
		return;
	SCOPED(elf_file) struct elf_file *file = open_matching(search, 0, path);
	if (file && (!search->found || has_dwarf(file))) {
		elf_file_free(search->found);
		search->found = TAKE(file);
	}
}

static void try_build_id_folders(struct search *search)
{
	const char *id = search->wanted.build_id;
	if (is_build_id(id))
		ARRAY_EACH(folder, &search->debug_dirs)
			try_debug_file(search, "%s/.build-id/%.2s/%s.debug", *folder, id, id + 2);
}

static void try_remote(struct search *search)
{
	if (!search->remote || has_dwarf(search->found) || !is_build_id(search->wanted.build_id))
		return;
	SCOPED(memory) char *path = NULL;
	SCOPED(error) struct error *err = remote_fetch(search->remote, search->wanted.build_id, &path);
	if (err)
		add_trouble(search->files, "debuginfod: %s", error_text(err));
	else
		try_debug_file(search, "%s", path);
}

/// Returns the name in `.gnu_debuglink`, or NULL, and notes the checksum that follows it.
static const char *read_debuglink(const struct elf_file *binary, struct wanted *wanted)
{
	struct bytes link = binary ? elf_file_bytes(binary, ".gnu_debuglink") : (struct bytes){ 0 };
	if (link.size <= sizeof wanted->crc || !memchr(link.start, 0, link.size - sizeof wanted->crc))
		return NULL;
	memcpy(&wanted->crc, link.start + link.size - sizeof wanted->crc, sizeof wanted->crc);
	wanted->has_crc = true;
	return (const char *)link.start;
}

static void say_where_we_looked(struct search *search, const char *folder)
{
	SCOPED(array) struct buffer list = { 0 };
	ARRAY_EACH(debug_dir, &search->debug_dirs) {
		buffer_add(&list, ", ", 2);
		buffer_add(&list, *debug_dir, strlen(*debug_dir));
	}
	buffer_add(&list, "", 1);
	add_trouble(search->files, "no debug file in %s%s%s", search->root, folder, (char *)list.items);
}

static struct elf_file *find_separate(struct search *search, const char *path)
{
	const char *link = read_debuglink(search->files->binary, &search->wanted);
	if (!link && !*search->wanted.build_id)
		return NULL;
	SCOPED(memory) char *name = link ? string_copy(link) : string_format("%s.debug", basename(path));
	SCOPED(memory) char *folder = folder_of(path);

	try_build_id_folders(search);
	try_debug_file(search, "%s%s/%s", search->root, folder, name);
	try_debug_file(search, "%s%s/.debug/%s", search->root, folder, name);
	ARRAY_EACH(debug_dir, &search->debug_dirs) {
		try_debug_file(search, "%s%s/%s", *debug_dir, folder, name);
		try_debug_file(search, "%s/%s", *debug_dir, name);
		try_debug_file(search, "%s/%s", *debug_dir, basename(path)); // An unstripped copy.
	}
	try_remote(search);
	if (!has_dwarf(search->found))
		say_where_we_looked(search, folder);
	return TAKE(search->found);
}

/// `.gnu_debugaltlink` holds a path and then a build id.
static void find_shared(struct search *search, const struct elf_file *dwarf)
{
	if (elf_file_section(dwarf, ".debug_sup")) {
		search->files->lacks_shared = true;
		add_trouble(search->files,
			    "inlined functions are missing, since .debug_sup is not supported");
		return;
	}
	struct bytes link = elf_file_bytes(dwarf, ".gnu_debugaltlink");
	const uint8_t *end = link.size ? memchr(link.start, 0, link.size) : NULL;
	if (!end)
		return;
	const char *name = (const char *)link.start;
	SCOPED(memory) char *id = build_id_format((struct bytes){ end + 1, link.size - strlen(name) - 1 });
	SCOPED(memory) char *real_path = realpath(dwarf->path, NULL);
	SCOPED(memory) char *folder = folder_of(real_path ? real_path : dwarf->path);
	bool is_system = strncmp(name, SYSTEM_DEBUG_DIR "/", sizeof SYSTEM_DEBUG_DIR) == 0;
	search->wanted = (struct wanted){ .build_id = id };

	try_build_id_folders(search);
	if (*name == '/')
		try_debug_file(search, "%s%s", search->root, name);
	else
		try_debug_file(search, "%s/%s", folder, name);
	ARRAY_EACH(debug_dir, &search->debug_dirs)
		if (!search->found)
			try_debug_file(search, "%s/%s", *debug_dir,
				       is_system ? name + sizeof SYSTEM_DEBUG_DIR : basename(name));
	if (!search->found)
		try_remote(search);
	search->wanted.build_id = "";
	search->files->shared = TAKE(search->found);
	search->files->lacks_shared = !search->files->shared;
	if (search->files->lacks_shared)
		add_trouble(search->files, "inlined functions are missing without %s", name);
}

struct module_files *module_files_open(const struct profile *profile, const struct module *module,
				       const struct search_path *search_path)
{
	struct module_files *files = NEW(struct module_files);
	files->search_log = string_copy("");
	struct search search = {
		.root = search_path->sysroot ? search_path->sysroot : "",
		.remote = search_path->remote,
		.files = files,
		.wanted = { .build_id = profile_text(profile, module->build_id),
			    .file_bytes = module->file_bytes,
			    .modified_ns = module->modified_ns },
	};
	for (const char *const *folder = search_path->debug_dirs; folder && *folder; folder++)
		array_add(&search.debug_dirs, *folder);
	SCOPED(memory) char *system_dir = string_format("%s" SYSTEM_DEBUG_DIR, search.root);
	array_add(&search.debug_dirs, system_dir);

	const char *path = profile_text(profile, module->path);
	files->binary = find_binary(&search, path, module->held_fd);
	if (!has_dwarf(files->binary))
		files->separate = find_separate(&search, path);
	const struct elf_file *dwarf = module_files_dwarf(files);
	if (dwarf) {
		*files->search_log = '\0'; // The files that were tried and refused no longer matter.
		find_shared(&search, dwarf);
	}
	if (files->binary && !has_symtab(files->binary) && !has_symtab(files->separate))
		files->embedded = elf_file_open_embedded(files->binary);
	array_free(&search.debug_dirs);
	return files;
}

void module_files_free(struct module_files *files)
{
	if (!files)
		return;
	for (size_t i = 0; i < LENGTH(files->all); i++)
		elf_file_free(files->all[i]);
	free(files->search_log);
	free(files);
}

struct elf_file *module_files_dwarf(const struct module_files *files)
{
	if (has_dwarf(files->binary))
		return files->binary;
	return has_dwarf(files->separate) ? files->separate : NULL;
}

bool module_files_changed(const struct module_files *files)
{
	for (size_t i = 0; i < LENGTH(files->all); i++)
		if (files->all[i] && elf_file_changed(files->all[i]))
			return true;
	return false;
}

void module_files_release_pages(const struct module_files *files)
{
	for (size_t i = 0; i < LENGTH(files->all); i++)
		if (files->all[i])
			elf_file_release_pages(files->all[i]);
}

size_t module_files_inflated_bytes(const struct module_files *files)
{
	size_t sum = 0;
	for (size_t i = 0; i < LENGTH(files->all); i++)
		sum += files->all[i] ? files->all[i]->inflated_bytes : 0;
	return sum;
}
