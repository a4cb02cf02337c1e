/// Loads the trackers that users have built as shared libraries.
#include "agent/resources/tracker_modules.h"

#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "agent/resources/tracker.h"

#include <dlfcn.h>
#include <heaptally_tracker.h>
#include <string.h>

#define SAME_PLACE(public, own, field, own_field) \
	(sizeof(struct public) == sizeof(struct own) && \
	 offsetof(struct public, field) == offsetof(struct own, own_field))

_Static_assert(SAME_PLACE(heaptally_resource, resource_type, key, key), "one is used as the other");
_Static_assert(SAME_PLACE(heaptally_hook, redirection, original, original), "one is used as the other");
_Static_assert(HEAPTALLY_RESOURCE_SIZED == RESOURCE_SIZED && HEAPTALLY_RESOURCE_COUNTED == RESOURCE_COUNTED,
	       "flags are passed on as they are");

static char paths[TRACKER_PATHS_BYTES];
static struct {
	const struct link_map *object;
	struct tracker tracker;
} loaded[MAX_TRACKER_MODULES];

/// What the thread has created last, since it began the current call.
static THREAD_LOCAL uint64_t latest;

static void creating(void)
{
	latest = 0;
}

/// The program need not have ended its text, if it passed a length as well.
static void copy_text(const char *text, char *copy, size_t capacity)
{
	size_t length = 0;
	for (; text && length + 1 < capacity; length++) {
		uintptr_t address = (uintptr_t)(text + length);
		if (((!length || address % 4096 == 0) && !nolibc_readable(address & -8)) || !text[length])
			break;
		copy[length] = text[length];
	}
	copy[length] = '\0';
}

static void created(struct heaptally_resource *resource, const char *function, uint64_t id, uint64_t size,
		    const char *text)
{
	char copy[512];
	uint64_t mark = (uintptr_t)resource * 0x9e3779b97f4a7c15u + id;
	if (latest == mark)
		return;
	latest = mark;
	copy_text(text, copy, sizeof copy);
	resource_created((struct resource_type *)resource, (struct creation){ function, id, size, copy },
			 CALLER());
}

static void released(struct heaptally_resource *resource, uint64_t id)
{
	latest = 0;
	resource_released((struct resource_type *)resource, id);
}

static void releasing(struct heaptally_resource *resource, uint64_t id)
{
	latest = 0;
	resource_releasing((struct resource_type *)resource, id);
}

static void settle(struct heaptally_resource *resource, uint64_t id, int is_released)
{
	resource_settle((struct resource_type *)resource, id, is_released);
}

static const struct heaptally_host host = { creating, created, released, releasing, settle };

/// glibc's handles are its records of objects.
static struct link_map *open_library(const char *path)
{
	void *(*open_public)(const char *, int) = objects_next("dlopen");
	// Before glibc 2.34, most programs lack libdl.
	void *(*open_private)(const char *, unsigned) = objects_next("__libc_dlopen_mode");
	char *(*take_error)(void) = objects_next("dlerror");
	void *handle = open_public    ? open_public(path, RTLD_NOW | RTLD_NODELETE)
		       : open_private ? open_private(path, RTLD_NOW | 0x80000000u)
				      : NULL;
	if (!handle && take_error)
		take_error();
	return handle;
}

void tracker_modules_remember(const struct welcome *welcome)
{
	if (welcome->tracker_paths[0])
		memcpy(paths, welcome->tracker_paths, sizeof paths - 2);
}

void tracker_modules_load(struct thread *self)
{
	int saved_errno = errno;
	size_t count = 0;
	for (const char *path = paths; *path && count < LENGTH(loaded); path += strlen(path) + 1) {
		struct link_map *object = open_library(path);
		struct heaptally_tracker *module =
			definition_address(object_find(object, "heaptally_tracker"));
		if (!module || module->version != HEAPTALLY_TRACKER_VERSION) {
			writer_blind_spot(self, BLIND_TRACKER, 0);
		} else if (!module->host) {
			module->host = &host;
			loaded[count].object = object;
			loaded[count].tracker = (struct tracker){ (struct resource_type *)module->resources,
								  module->resource_count,
								  (const struct redirection *)module->hooks,
								  module->hook_count, true };
			tracker_start(self, &loaded[count++].tracker);
		}
	}
	errno = saved_errno;
}

bool tracker_modules_include(const struct link_map *object)
{
	for (size_t i = 0; i < LENGTH(loaded); i++)
		if (loaded[i].object == object)
			return true;
	return false;
}
