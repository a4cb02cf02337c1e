/// Finds the ELF files of another tool's recording, at their paths or in perf's cache of builds.
#include "open/code_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "base/units.h"
#include "symbols/perf_map.h"
#include "symbols/symbolizer.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define VDSO "[vdso]"

struct segment {
	uint64_t offset, bytes, address;
};

struct code_file {
	text_id path, build_id;
	uint64_t inode;
	bool is_opened;
	bool is_generated; ///< Its frames keep their absolute addresses.
	uint32_t module;
	ARRAY(struct segment) segments;
	struct unwind_table *table;
};

static uint64_t modified_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * NS_PER_S + (uint64_t)status->st_mtim.tv_nsec;
}

struct code_files code_files_start(struct import *import, const char *recording)
{
	struct stat status;
	bool is_dated = stat(recording, &status) == 0 && S_ISREG(status.st_mode);
	return (struct code_files){ import, is_dated ? modified_ns(&status) : UINT64_MAX };
}

static void close_tables(struct code_files *files)
{
	ARRAY_EACH(file, &files->rows)
		unwind_table_free(TAKE(file->table));
}

static void close_held(struct profile *profile)
{
	ROWS_EACH(module, &profile->modules) {
		if (module->held_fd)
			close(module->held_fd);
		module->held_fd = 0;
	}
}

void drop_code_files(struct code_files *files)
{
	close_tables(files);
	if (files->import && files->import->profile)
		close_held(files->import->profile);
	ARRAY_EACH(file, &files->rows)
		array_free(&file->segments);
	array_free(&files->rows);
	map_free(&files->index);
	map_free(&files->build_ids);
}

uint32_t code_files_add(struct code_files *files, const char *path, const char *build_id, uint64_t inode)
{
	struct profile *profile = files->import->profile;
	struct code_file file = { profile_intern(profile, path), profile_intern(profile, build_id), inode };
	uint64_t key = hash_mix(map_pair(file.path, file.build_id)) + inode;
	uint32_t number = map_get(&files->index, key);
	if (!number)
		map_put(&files->index, key, number = 1 + (uint32_t)array_add(&files->rows, file));
	return number;
}

void code_files_set_build_id(struct code_files *files, const char *path, const char *build_id)
{
	struct profile *profile = files->import->profile;
	if (*build_id)
		map_put(&files->build_ids, profile_intern(profile, path), profile_intern(profile, build_id));
}

char *perf_cache_path(const char *build_id, const char *item)
{
	const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (strlen(build_id) < 3 || build_id[strspn(build_id, "0123456789abcdef")] || (!chosen && !home))
		return string_copy("");
	return string_format("%s%s/.build-id/%.2s/%s/%s", chosen ? chosen : home, chosen ? "" : "/.debug",
			     build_id, build_id + 2, item);
}

/// 0 on failure, as in `module.held_fd`.
static int hold(const char *path)
{
	struct stat status;
	int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : 0;
	return GREATER(fd, 0);
}

static int hold_our_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	SCOPED(fd) int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	if (fd < 0)
		return 0;
	SCOPED(error)
	struct error *err =
		file_write_all(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
	return err ? 0 : take_fd(&fd);
}

/// Without a recorded build id, the file that is there now has to do, unless it is newer than the recording.
static void identify(struct code_files *files, const struct code_file *file, struct module *module)
{
	struct profile *profile = files->import->profile;
	const char *path = profile_text(profile, module->path);
	SCOPED(elf_file) struct elf_file *elf = NULL;
	SCOPED(error)
	struct error *err =
		module->held_fd ? elf_file_from_fd(module->held_fd, path, &elf) : elf_file_open(path, &elf);
	if (err)
		return;
	module->file_bytes = (uint64_t)elf->status.st_size;
	module->modified_ns = elf_file_modified_ns(elf);
	if (!module->held_fd && module->modified_ns > files->written_ns) {
		module->modified_ns =
			files->written_ns; // The search for names then says that it has changed.
		return;
	}
	module->build_id = profile_intern(profile, elf->build_id);
	files->unverified_count += !module->held_fd && file->inode != elf->status.st_ino;
}

static struct module_files *find_files(struct code_files *files, const struct code_file *file,
				       struct module *module)
{
	struct profile *profile = files->import->profile;
	bool is_vdso = strcmp(profile_text(profile, module->path), VDSO) == 0;
	if (is_vdso && files->is_our_kernel)
		module->held_fd = hold_our_vdso();
	if (!module->build_id)
		identify(files, file, module);
	struct module_files *found = module_files_open(profile, module, &(struct search_path){ 0 });
	if (found->binary)
		return found;

	module_files_free(found);
	SCOPED(memory)
	char *cached = perf_cache_path(profile_text(profile, module->build_id), is_vdso ? "vdso" : "elf");
	if (module->held_fd)
		close(module->held_fd);
	module->held_fd = hold(cached);
	return module_files_open(profile, module, &(struct search_path){ 0 });
}

static void read_segments(struct code_file *file, Elf *elf)
{
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			array_add(&file->segments, { header.p_offset, header.p_filesz, header.p_vaddr });
}

static void open_file(struct code_files *files, struct code_file *file)
{
	struct profile *profile = files->import->profile;
	const char *path = profile_text(profile, file->path);
	struct module module = { file->path,
				 file->build_id ? file->build_id : map_get(&files->build_ids, file->path) };
	file->is_opened = true;
	file->is_generated = !*path || perf_map_is_path(path);
	if (file->is_generated) {
		module.held_fd = *path && !file_is_planted(path) ? hold(path) : 0;
		file->module = module.held_fd ? (uint32_t)array_add(&profile->modules, module) : 0;
		return;
	}
	SCOPED(module_files) struct module_files *found = find_files(files, file, &module);
	if (found->binary)
		read_segments(file, found->binary->elf);
	else if (found->separate) // Only the binary tells which address an offset has, so names could be
				  // wrong.
		module.build_id = 0;
	if (found->binary && files->wants_tables)
		file->table = unwind_table_new(TAKE(found));
	file->module = (uint32_t)array_add(&profile->modules, module);
}

static uint64_t address_at_offset(const struct code_file *file, uint64_t offset)
{
	ARRAY_EACH(segment, &file->segments)
		if (offset - segment->offset < segment->bytes)
			return offset - segment->offset + segment->address;
	return offset;
}

uint32_t code_files_frame(struct code_files *files, const struct file_mapping *mapping, uint64_t address,
			  struct unwind_code *code)
{
	if (!mapping || !mapping->file)
		return import_unnamed_frame(files->import, 0, address);
	struct code_file *file = &files->rows.items[mapping->file - 1];
	if (!file->is_opened)
		open_file(files, file);
	if (!file->is_generated)
		address = address_at_offset(file, address - mapping->start + mapping->offset);
	if (code)
		*code = (struct unwind_code){ file->table, address };
	return import_unnamed_frame(files->import, file->module, address);
}

static void show_naming(void *progress, const char *module, size_t done_frames, size_t total_frames)
{
	progress_show(progress, "naming frames, %s of %s: %s", format_count(done_frames).text,
		      format_count(total_frames).text, basename(module));
}

void code_files_resolve(struct code_files *files)
{
	struct profile *profile = files->import->profile;
	close_tables(files);
	import_end_stacks(files->import);
	malloc_trim(0); // Or the debug files would come on top of all that reading took.
	SCOPED(progress) struct progress progress = progress_start();
	struct symbolizer_options options = { .progress = show_naming, .context = &progress };
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(&options);
	symbolizer_resolve(symbolizer, profile);
	close_held(profile);
	if (files->unverified_count)
		profile_note(
			profile, "unverified_files", 0,
			"The recording has no build id for %zu of its programs and libraries. Their frames "
			"are wrong if the files on this machine are not the ones that ran.",
			files->unverified_count);
}
