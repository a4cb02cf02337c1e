/// Reads the ELF headers of loaded files from a process's memory.
#include "inspect/modules.h"

#include "base/clock.h"
#include "base/memory.h"
#include "symbols/elf_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define DELETED_SUFFIX " (deleted)"

enum {
	MAX_HEADERS = 64,
	MAX_NOTES_BYTES = 1024,
	PAGE_BYTES = 4096, ///< Or a multiple.
};

/// NULL if these notes have none. The caller frees it.
static char *read_build_id(struct memory_source *source, uint64_t address, const Elf64_Phdr *segment)
{
	uint8_t bytes[MAX_NOTES_BYTES];
	const size_t size = LESSER(segment->p_filesz, sizeof bytes), mask = segment->p_align == 8 ? 7 : 3;
	if (!memory_source_peek(source, address, bytes, size))
		return NULL;
	Elf64_Nhdr note;
	for (size_t at = 0; at + sizeof note <= size;) {
		memcpy(&note, bytes + at, sizeof note);
		size_t name = at + sizeof note, value = (name + note.n_namesz + mask) & ~mask;
		if (value + note.n_descsz > size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
		    memcmp(bytes + name, "GNU", sizeof "GNU") == 0)
			return build_id_format((struct bytes){ bytes + value, note.n_descsz });
		at = (value + note.n_descsz + mask) & ~mask;
	}
	return NULL;
}

static uint32_t add_module(struct profile *profile, const char *path, const char *build_id)
{
	size_t length = strlen(path), suffix = strlen(DELETED_SUFFIX);
	length -= length > suffix && strcmp(path + length - suffix, DELETED_SUFFIX) == 0 ? suffix : 0;
	struct module module = { string_pool_intern_n(&profile->strings, path, length),
				 profile_intern(profile, build_id) };
	ROWS_EACH(known, &profile->modules)
		if (known->path == module.path && known->build_id == module.build_id)
			return (uint32_t)(known - profile->modules.items);
	return (uint32_t)array_add(&profile->modules, module);
}

/// A file that is only mapped to be read, as by a symbolizer, lies in one area that holds no code.
static bool is_loaded(const struct proc_areas *areas, const struct proc_area *area)
{
	return area->inode && !area->offset && !area->shared && area->readable &&
	       (area->executable ||
		(area + 1 < areas->items + areas->count && area[1].inode == area->inode && area[1].offset));
}

static bool read_module(struct memory_source *source, const struct proc_area *area, struct profile *profile,
			struct found_module *module)
{
	struct placement *out = &module->placement;
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_HEADERS];
	if (!memory_source_peek(source, area->start, &header, sizeof header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof *segments ||
	    header.e_phnum > LENGTH(segments) ||
	    !memory_source_peek(source, area->start + header.e_phoff, segments,
				header.e_phnum * sizeof *segments))
		return false;
	*out = (struct placement){ area->start, .is_agent = strstr(area->name, "/libheaptally.so") };
	for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
		if (segment->p_type == PT_TLS)
			module->locals_bytes = LESSER(segment->p_memsz + segment->p_align, UINT32_MAX);
		if (segment->p_type != PT_LOAD)
			continue;
		if (!out->end)
			out->bias = area->start - (segment->p_vaddr - segment->p_offset);
		out->end = GREATER(out->end, out->bias + segment->p_vaddr + segment->p_memsz);
		if (segment->p_flags & PF_W && !out->data_start)
			out->data_start = out->bias + segment->p_vaddr;
	}
	if (out->end <= out->start || out->end >> 56)
		return false;
	SCOPED(memory) char *build_id = NULL;
	for (const Elf64_Phdr *segment = segments; !build_id && segment < segments + header.e_phnum;
	     segment++)
		if (segment->p_type == PT_NOTE)
			build_id = read_build_id(source, out->bias + segment->p_vaddr, segment);
	out->module = add_module(profile, area->name, build_id);
	return true;
}

void found_modules_find(struct memory_source *source, const struct proc_areas *areas, struct profile *profile,
			struct found_modules *out)
{
	out->count = 0;
	ARRAY_EACH(area, areas) {
		struct found_module module = { .area = area };
		if ((!out->count || out->items[out->count - 1].placement.end <= area->start) &&
		    is_loaded(areas, area) && read_module(source, area, profile, &module))
			array_add(out, module);
	}
}

static int open_regular(const char *path, const struct proc_area *area, bool must_match, struct stat *status)
{
	return stat(path, status) == 0 && S_ISREG(status->st_mode) &&
			       (!must_match || status->st_ino == area->inode)
		       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
		       : -1;
}

void found_modules_hold_files(const struct found_modules *modules, int32_t pid, struct profile *profile)
{
	ARRAY_EACH(loaded, modules) {
		struct module *module = &profile->modules.items[loaded->placement.module];
		const struct proc_area *area = loaded->area;
		if (module->held_fd)
			continue;
		SCOPED(memory)
		char *mapped =
			string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, area->start, area->end);
		SCOPED(memory)
		char *rooted = string_format("/proc/%d/root%s", pid, profile_text(profile, module->path));
		SCOPED(memory) char *program = string_format("/proc/%d/exe", pid);
		// The first takes privileges. A file with a build id is checked by that when it is read.
		struct stat status;
		int fd = open_regular(mapped, area, false, &status);
		fd = fd >= 0 ? fd : open_regular(program, area, true, &status);
		fd = fd >= 0 ? fd : open_regular(rooted, area, !module->build_id, &status);
		if (fd < 0)
			continue;
		module->held_fd = fd;
		module->file_bytes = (uint64_t)status.st_size;
		module->modified_ns =
			(uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
	}
}
