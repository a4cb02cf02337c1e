/// Describes each loaded file to the collector when its code is first seen on a stack.
#include "agent/core/modules.h"

#include "agent/core/upcalls.h"
#include "agent/core/writer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum {
	MAX_MODULES = 4096
};

/// What _dl_find_object() fills in, from glibc 2.35.
struct found_object {
	uint64_t flags;
	void *start, *end;
	struct link_map *object;
	uint64_t rest[12];
};

struct extent {
	uintptr_t start, end, first_mapping_end;
};

static int (*find_object)(void *address, struct found_object *out);
static struct lock lock;
static struct module modules[MAX_MODULES];
static _Atomic size_t module_count;

static struct extent extent_of(const struct link_map *object)
{
	struct extent extent = { 0 };
	size_t count, page = nolibc_page_bytes();
	for (const Elf64_Phdr *segment = object_segments(object, &count); count--; segment++) {
		uintptr_t start = object->l_addr + segment->p_vaddr;
		if (segment->p_type != PT_LOAD)
			continue;
		if (!extent.end)
			extent = (struct extent){ start & -page, 0,
						  (start + segment->p_filesz + page - 1) & -page };
		extent.end = start + segment->p_memsz;
	}
	return extent;
}

void modules_start(void)
{
	find_object = objects_next("_dl_find_object");
	struct link_map *loader = objects_loader();
	struct extent extent = loader ? extent_of(loader) : (struct extent){ 0 };
	agent.loader_start = extent.start;
	agent.loader_bytes = extent.end - extent.start;
}

/// Another thread may be changing the list, so each link is probed before it is followed.
static struct link_map *search_objects(uintptr_t address)
{
	struct link_map *nearest = NULL, *object = objects_first();
	// An object's dynamic section follows its code.
	for (int i = 0; i < 4 * MAX_MODULES && nolibc_readable((uintptr_t)object);
	     i++, object = object->l_next)
		if (object->l_addr <= address && address < (uintptr_t)object->l_ld &&
		    (!nearest || object->l_ld < nearest->l_ld))
			nearest = object;
	if (nearest && object_segment_at(nearest, address))
		return nearest;
	// Except in unusual layouts.
	object = objects_first();
	for (int i = 0; i < 4 * MAX_MODULES && nolibc_readable((uintptr_t)object);
	     i++, object = object->l_next)
		if (object->l_addr <= address && address - (uintptr_t)object->l_ld < UINT32_MAX &&
		    object_segment_at(object, address))
			return object;
	return NULL;
}

struct link_map *modules_object_at(uintptr_t address)
{
	struct found_object found;
	if (!find_object)
		return search_objects(address);
	return find_object((void *)address, &found) == 0 ? found.object : NULL;
}

static bool read_link(const char *link, char path[PATH_MAX])
{
	long length = SYSTEM(readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
	path[length > 0 ? length : 0] = '\0';
	return length > 0;
}

/// The kernel's name is right whatever the current folder is now, and tells if the file is gone.
static bool path_from_kernel(const struct link_map *object, char path[PATH_MAX])
{
	struct extent extent = extent_of(object);
	char link[64], *at = text_put_number(stpcpy(link, "/proc/self/map_files/"), extent.start, 16);
	*at++ = '-';
	text_put_number(at, extent.first_mapping_end, 16);
	return read_link(link, path) || (!object->l_name[0] && read_link("/proc/self/exe", path));
}

void module_path(const struct link_map *object, char path[PATH_MAX])
{
	const char *name = object->l_name[0] ? object->l_name : (const char *)getauxval(AT_EXECFN);
	if (object_is_named(object, "linux-vdso"))
		name = "[vdso]";
	else if (object->l_name[0] != '/' && path_from_kernel(object, path))
		return;

	long folder_bytes = name[0] == '/' || name[0] == '[' ? 0 : SYSTEM(getcwd, path, PATH_MAX / 2);
	char *at = path + (folder_bytes > 0 ? folder_bytes : 0);
	if (at != path)
		at[-1] = '/';
	*(char *)mempcpy(at, name, strnlen(name, (size_t)(path + PATH_MAX - 1 - at))) = '\0';
}

static void find_build_id(const struct link_map *object, struct module_record *record)
{
	size_t count;
	for (const Elf64_Phdr *segment = object_segments(object, &count); count--; segment++) {
		const uint8_t *start = (const uint8_t *)(object->l_addr + segment->p_vaddr);
		if (segment->p_type != PT_NOTE || !object_segment_at(object, (uintptr_t)start))
			continue;
		struct bytes notes = { start, start + segment->p_memsz, false };
		uintptr_t alignment = segment->p_align == 8 ? 8 : 4;
		while (bytes_left(&notes)) {
			uint64_t name_bytes = bytes_unsigned(&notes, 4), id_bytes = bytes_unsigned(&notes, 4);
			uint64_t type = bytes_unsigned(&notes, 4);
			struct bytes name = bytes_take(&notes, name_bytes);
			bytes_take(&notes, -(uintptr_t)notes.at % alignment);
			struct bytes id = bytes_take(&notes, id_bytes);
			if (!notes.failed && type == NT_GNU_BUILD_ID && name_bytes == 4 &&
			    memcmp(name.at, "GNU", 4) == 0 && id_bytes <= sizeof record->build_id) {
				record->build_id_bytes = (uint8_t)id_bytes;
				memcpy(record->build_id, id.at, id_bytes);
				return;
			}
			bytes_take(&notes, -(uintptr_t)notes.at % alignment);
		}
	}
}

static void announce(struct thread *self, const struct link_map *object)
{
	struct extent extent = extent_of(object);
	struct module_record *record = writer_begin(self, sizeof *record + PATH_MAX);
	*record = (struct module_record){ .start = extent.start,
					  .end = extent.end,
					  .bias = object->l_addr,
					  .first_mapping_end = extent.first_mapping_end,
					  .is_program = object == objects_first(),
					  .is_agent = tracker_modules_include(object) ||
						      (uintptr_t)announce - extent.start <
							      extent.end - extent.start };
	find_build_id(object, record);
	if (record->build_id_bytes || !path_from_kernel(object, record->path))
		module_path(object, record->path);
	struct stat file = { 0 };
	if (!record->build_id_bytes && SYSTEM(newfstatat, AT_FDCWD, record->path, &file, 0) == 0) {
		record->file_bytes = (uint64_t)file.st_size;
		record->modified_ns =
			(uint64_t)file.st_mtim.tv_sec * 1000000000 + (uint64_t)file.st_mtim.tv_nsec;
	}
	writer_end(self, RECORD_MODULE,
		   offsetof(struct module_record, path) + strnlen(record->path, PATH_MAX));
}

static struct bytes segment_bytes(const struct link_map *object, const Elf64_Phdr *segment)
{
	const uint8_t *start = segment ? (const uint8_t *)(object->l_addr + segment->p_vaddr) : NULL;
	return (struct bytes){ start, segment ? start + segment->p_memsz : NULL, false };
}

static struct cfi_tables tables_of(const struct link_map *object)
{
	struct cfi_tables tables = { .code_start = UINTPTR_MAX,
				     .is_loader = (uintptr_t)object->l_ld - agent.loader_start <
						  agent.loader_bytes };
	size_t count;
	for (const Elf64_Phdr *segment = object_segments(object, &count); count--; segment++) {
		uintptr_t start = object->l_addr + segment->p_vaddr;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && start < tables.code_start)
			tables.code_start = start;
		if (segment->p_type == PT_GNU_EH_FRAME && object_segment_at(object, start))
			tables.index = segment_bytes(object, segment);
	}
	tables.frames = segment_bytes(object, object_segment_at(object, cfi_frames_address(tables.index)));
	return tables;
}

static struct module *known_module(uintptr_t address)
{
	for (struct module *module = modules, *end = modules + module_count; module < end; module++)
		if (address < atomic_load_explicit(&module->end, memory_order_acquire) &&
		    address >= module->start)
			return module;
	return NULL;
}

static struct module *add_module(struct link_map *object)
{
	struct module *module = modules;
	while (module < modules + module_count && module->end)
		module++;
	struct extent extent = extent_of(object);
	if (module == modules + MAX_MODULES || !extent.end) {
		writer_blind_spot(thread_current, BLIND_MODULE_LIMIT, 0);
		return NULL;
	}
	// Before any thread can use it, so that the collector hears of it before any stack.
	announce(thread_current, object);
	module->start = extent.start;
	module->object = object;
	module->tables = tables_of(object);
	module->reported_missing_tables = false;
	atomic_store_explicit(&module->end, extent.end, memory_order_release);
	module_count += module == modules + module_count;
	return module;
}

struct module *modules_find(uintptr_t address)
{
	struct module *module = known_module(address);
	struct link_map *object = module ? NULL : modules_object_at(address);
	if (!object)
		return module;
	lock_acquire(&lock);
	for (module = modules; module < modules + module_count && !(module->end && module->object == object);)
		module++;
	if (module == modules + module_count)
		module = add_module(object);
	lock_release(&lock);
	runtimes_notice(object);
	return module;
}

/// Another thread may be unloading a library, so each link is probed before it is followed.
void modules_find_all(void)
{
	const struct link_map *object = objects_first();
	for (size_t left = LENGTH(modules); left && object && nolibc_readable((uintptr_t)object);
	     left--, object = object->l_next)
		if (nolibc_readable((uintptr_t)object->l_ld))
			modules_find((uintptr_t)object->l_ld);
}

void modules_blind_spot(struct thread *self, enum blind_spot kind, uintptr_t address)
{
	modules_find(address);
	writer_blind_spot(self, kind, address);
}

void modules_check_namespaces(void)
{
	static uint32_t reported_image;
	if (!objects_have_namespaces() || reported_image == agent.image)
		return;
	if (writer_send_blind_spot(BLIND_NAMESPACE))
		reported_image = agent.image;
}

void modules_loader_freed(const void *block)
{
	modules_check_namespaces(); // So that a process that is killed has reported them.
	patches_loader_freed(block);
	for (struct module *module = modules, *end = modules + module_count; module < end; module++) {
		uintptr_t module_end = module->end;
		if (!module_end || module->object != block)
			continue;
		rules_forget(module->start, module_end);
		writer_send(RECORD_UNLOAD, &(struct unload_record){ module->start },
			    sizeof(struct unload_record));
		runtimes_unloaded(module->object);
		module->end = 0;
		agent.code_version++;
	}
}

void modules_after_fork(void)
{
	lock = (struct lock){ 0 };
	rules_after_fork();
}

void modules_announce_again(struct thread *self)
{
	for (struct module *module = modules; module < modules + module_count; module++)
		if (module->end && nolibc_readable(module->start))
			announce(self, module->object);
}
