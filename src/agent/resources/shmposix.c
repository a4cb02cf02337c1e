/// `--track shmposix`: records POSIX shared memory objects, their descriptors, and mappings by their
/// source.
#include "agent/core/writer.h"
#include "agent/resources/descriptors.h"
#include "agent/resources/tracker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define FOLDER "/dev/shm/"

static struct resource_type types[] = {
	{ "pshmobj", "POSIX shared memory objects", RESOURCE_SYSTEM_WIDE },
	{ "pshmfd", "descriptors of POSIX shared memory objects" },
	{ "pshmmap", "mappings of POSIX shared memory objects", RESOURCE_SIZED },
	{ "fshmmap", "mappings of files", RESOURCE_SIZED },
	{ "shmmap", "anonymous mappings", RESOURCE_SIZED },
};
static struct resource_type *const objects = &types[0], *const descriptors = &types[1],
				   *const object_maps = &types[2], *const file_maps = &types[3],
				   *const other_maps = &types[4];

static const char *without_slashes(const char *name)
{
	return name + strspn(name, "/");
}

static uint64_t object_id(const char *name)
{
	uint64_t hash = 0xcbf29ce484222325u;
	for (const char *at = without_slashes(name); *at; at++)
		hash = (hash ^ (unsigned char)*at) * 0x100000001b3u;
	return hash;
}

static bool is_in_folder(const char *path)
{
	return strncmp(path, FOLDER, strlen(FOLDER)) == 0;
}

TRACKER_HOOK(int, shm_open, (const char *name, int flags, mode_t mode))
{
	char path[sizeof FOLDER + NAME_MAX];
	const char *bare = without_slashes(name);
	*(char *)mempcpy(stpcpy(path, FOLDER), bare, strnlen(bare, NAME_MAX)) = '\0';
	bool is_new = flags & O_CREAT && (flags & O_EXCL || SYSTEM(faccessat, AT_FDCWD, path, F_OK) < 0);
	int fd = real_shm_open(name, flags, mode);
	if (fd >= 0 && is_new)
		resource_created(objects, (struct creation){ "shm_open", object_id(name), 1, path },
				 CALLER());
	if (fd >= 0)
		resource_created(descriptors, (struct creation){ "shm_open", (uint64_t)fd, 1, path },
				 CALLER());
	return fd;
}

static int remove_object(const char *name, int (*call)(const char *), const char *argument)
{
	resource_releasing(objects, object_id(name));
	int result = call(argument);
	resource_settle(objects, object_id(name), result == 0);
	return result;
}

TRACKER_HOOK(int, shm_unlink, (const char *name))
{
	return remove_object(name, real_shm_unlink, name);
}

// Scripts remove objects as files.
#define UNLINK_HOOK(name, path) \
	WORD_HOOK(name) \
	{ \
		word result = CALL_REAL(name); \
		if ((int)result == 0 && is_in_folder((const char *)(path))) \
			resource_released(objects, object_id((const char *)(path) + strlen(FOLDER))); \
		return result; \
	}

UNLINK_HOOK(unlink, a)
UNLINK_HOOK(remove, a)
UNLINK_HOOK(unlinkat, b)

static void closing(unsigned first, unsigned last)
{
	if (first <= last && descriptors_are_own())
		resource_released_range(descriptors, first, last);
}

WORD_HOOK(close)
{
	closing((unsigned)a, (unsigned)a);
	return CALL_REAL(close);
}

#define REPLACING_HOOK(name) \
	WORD_HOOK(name) \
	{ \
		word result = CALL_REAL(name); \
		if ((int)result >= 0 && (int)a != (int)b) \
			closing((unsigned)b, (unsigned)b); \
		return result; \
	}

REPLACING_HOOK(dup2)
REPLACING_HOOK(dup3)

WORD_HOOK(fclose)
{
	int saved_errno = errno, fd = a ? fileno_unlocked((FILE *)a) : -1;
	errno = saved_errno;
	if (fd >= 0)
		closing((unsigned)fd, (unsigned)fd);
	return CALL_REAL(fclose);
}

WORD_HOOK(closefrom)
{
	closing((unsigned)a, UINT32_MAX);
	return CALL_REAL(closefrom);
}

WORD_HOOK(close_range)
{
	word result = CALL_REAL(close_range);
	if ((int)result == 0 && !(unsigned)c)
		closing((unsigned)a, (unsigned)b);
	return result;
}

static void report(struct resource_type *type, struct mapping_change change, const char *path,
		   struct caller caller)
{
	struct thread *self = thread_enter();
	if (self) {
		bool is_new = change.action == MAPPING_MAP || change.action == MAPPING_MOVED;
		change.slot = is_new && resources_are_recorded()
				      ? (uint16_t)resource_site(self, type, "mmap", caller)
				      : SITE_SLOT_NONE;
		uint32_t key = resource_declare(self, type);
		struct extent_record *record = writer_begin(self, sizeof *record + strlen(path));
		*record = (struct extent_record){ change, key };
		char *end = mempcpy(record->text, path, strlen(path));
		writer_end(self, RECORD_EXTENT, (size_t)(end - (char *)record));
	}
	thread_leave(self);
}

/// Only the collector knows what kind of mapping lies at an address.
static void report_all(struct mapping_change change, struct caller caller)
{
	for (struct resource_type *type = object_maps; type <= other_maps; type++)
		report(type, change, "", caller);
}

static void unmapping(const void *start, size_t length, struct caller caller)
{
	if (mapping_can_unmap((uintptr_t)start, length, nolibc_page_bytes()))
		report_all((struct mapping_change){ (uintptr_t)start,
						    mapping_round(length, nolibc_page_bytes()),
						    MAPPING_UNMAP },
			   caller);
}

static NOINLINE void mapped(const void *start, size_t length, int flags, int fd, struct caller caller)
{
	char path[DESCRIPTOR_PATH_BYTES] = "";
	if (flags & MAP_FIXED)
		unmapping(start, length, caller);
	if (!(flags & MAP_ANONYMOUS))
		descriptor_path(fd, path);
	struct resource_type *type = flags & MAP_ANONYMOUS ? other_maps
				     : is_in_folder(path)  ? object_maps
							   : file_maps;
	report(type,
	       (struct mapping_change){ (uintptr_t)start, length, MAPPING_MAP,
					mapping_kind_of((unsigned)flags) },
	       path, caller);
}

#define MAP_HOOK(name) \
	TRACKER_HOOK(void *, name, \
		     (void *wanted, size_t length, int access, int flags, int fd, off_t offset)) \
	{ \
		void *start = real_##name(wanted, length, access, flags, fd, offset); \
		if (start != MAP_FAILED) \
			mapped(start, length, flags, fd, CALLER()); \
		return start; \
	}

MAP_HOOK(mmap)
MAP_HOOK(mmap64)

TRACKER_HOOK(int, munmap, (void *start, size_t length))
{
	unmapping(start, length, CALLER());
	return real_munmap(start, length);
}

TRACKER_HOOK(void *, mremap, (void *old, size_t old_length, size_t length, int flags, void *wanted))
{
	uint64_t released = mapping_released_by_move(old_length, (unsigned)flags, nolibc_page_bytes());
	report_all((struct mapping_change){ (uintptr_t)old, released, MAPPING_MOVING }, CALLER());
	void *start = real_mremap(old, old_length, length, flags, wanted);
	if (start != MAP_FAILED)
		report_all((struct mapping_change){ (uintptr_t)start, length, MAPPING_MOVED }, CALLER());
	return start;
}

static const struct redirection hooks[] = {
	TRACKER_ROW(shm_open), TRACKER_ROW(shm_unlink), TRACKER_ROW(unlink),    TRACKER_ROW(remove),
	TRACKER_ROW(unlinkat), TRACKER_ROW(close),      TRACKER_ROW(closefrom), TRACKER_ROW(close_range),
	TRACKER_ROW(mmap),     TRACKER_ROW(mmap64),     TRACKER_ROW(munmap),    TRACKER_ROW(mremap),
	TRACKER_ROW(dup2),     TRACKER_ROW(dup3),       TRACKER_ROW(fclose),
};

// Before glibc 2.34, shm_open is in a library of its own.
const struct tracker shmposix_tracker = { TRACKER_TYPES(types), TRACKER_HOOKS(hooks),
					  .hooks_later_libraries = true };
