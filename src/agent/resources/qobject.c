/// Records QObjects of Qt 5 and 6, through the hooks that Qt keeps for debuggers (qhooks_p.h).
///
/// While QObject's constructor or destructor runs, an object is a plain QObject. So classes are read when the
/// process ends, for the objects that remain.
#include "agent/core/dlopen_watch.h"
#include "agent/resources/object_set.h"
#include "agent/resources/tracker.h"

#include <string.h>

struct hook_data {
	uintptr_t version, size, qt_version;
	void (*add_object)(void *object), (*remove_object)(void *object);
};

static struct resource_type objects[] = { { "qobject", "QObject instances" } };
static struct object_set live_objects;

static void add_object(void *object)
{
	struct thread *self = thread_enter();
	if (self)
		object_set_add(&live_objects, object);
	thread_leave(self);
	resource_created(objects, (struct creation){ "QObject::QObject", (uintptr_t)object }, CALLER());
}

static void remove_object(void *object)
{
	struct thread *self = thread_enter();
	if (self)
		object_set_remove(&live_objects, object);
	thread_leave(self);
	resource_released(objects, (uintptr_t)object);
}

static void hook_libraries(void)
{
	for (struct link_map *object = objects_first(); object; object = object->l_next) {
		struct hook_data *data = definition_address(object_find(object, "qtHookData"));
		if (data && data->size >= sizeof *data / sizeof(uintptr_t) && !data->add_object &&
		    !data->remove_object) {
			data->add_object = add_object;
			data->remove_object = remove_object;
		}
	}
}

/// 0 if it cannot be read.
static uintptr_t word_at(uintptr_t address)
{
	return address % sizeof address == 0 && nolibc_readable(address) ? *(uintptr_t *)address : 0;
}

/// Turns "6QTimer" or "N2ns4ItemE" into a name. Of a template, it gives the name alone.
static void put_class_name(const char *mangled, char *name, const char *end)
{
	char *at = name;
	mangled += strspn(mangled, "*N");
	while (*mangled >= '1' && *mangled <= '9') {
		size_t length = 0;
		while (*mangled >= '0' && *mangled <= '9' && length < RESOURCE_MAX_NAME_BYTES)
			length = length * 10 + (size_t)(*mangled++ - '0');
		if (strnlen(mangled, length) < length || length + 3 > (size_t)(end - at))
			break;
		if (strncmp(mangled, "_GLOBAL__N", 10) != 0)
			at = mempcpy(stpcpy(at, at == name ? "" : "::"), mangled, length);
		mangled += length;
	}
	*at = '\0';
}

/// A table of virtual functions is preceded by the class's type_info, whose second word is its name.
static void report_class(const void *object, void *self)
{
	uintptr_t table = word_at((uintptr_t)object), info = table ? word_at(table - sizeof table) : 0;
	uintptr_t mangled = info ? word_at(info + sizeof info) : 0;
	char name[RESOURCE_MAX_NAME_BYTES];
	if (!mangled || !nolibc_readable(mangled))
		return;
	put_class_name((const char *)mangled, name, name + sizeof name);
	resource_report_update(self, objects, UPDATE_CHANGED, (uintptr_t)object, name);
}

static void start(struct thread *self)
{
	(void)self;
	hook_libraries();
	dlopen_watch(hook_libraries);
}

static void finish(struct thread *self)
{
	object_set_each(&live_objects, report_class, self);
}

const struct tracker qobject_tracker = { TRACKER_TYPES(objects), .start = start, .finish = finish };
