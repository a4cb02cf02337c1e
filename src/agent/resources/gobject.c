/// Records GObject instances, from their constructor until their last reference is gone.
///
/// libgobject calls its own functions directly, so each public way to make an object is hooked. Every
/// object ends in GObject's `finalize`, which has libglib clear the object's data.
#include "agent/resources/object_set.h"
#include "agent/resources/tracker.h"

#include <stdarg.h>
#include <string.h>

enum {
	TYPE_OBJECT = 20 << 2
};

/// The public layouts of GObject and GTypeQuery.
struct object {
	const size_t *type;
	unsigned reference_count;
	void *data;
};

struct type_query {
	size_t type;
	const char *name;
	unsigned class_bytes, instance_bytes;
};

static struct resource_type objects[] = { { "gobject", "GObject instances", RESOURCE_SIZED } };
static struct object_set live_objects;

static void *library_function(void *_Atomic *known, const char *name)
{
	if (!atomic_load(known))
		atomic_store(known, definition_address(objects_find(objects_first(), name)));
	return atomic_load(known);
}

static void made(const struct object *object, struct caller caller)
{
	static void *_Atomic query_function, *_Atomic name_function, *_Atomic root_function;
	void (*query)(size_t, struct type_query *) = library_function(&query_function, "g_type_query");
	const char *(*name_of)(size_t) = library_function(&name_function, "g_type_name");
	size_t (*root_of)(size_t) = library_function(&root_function, "g_type_fundamental");
	if (!object || !query || !name_of || !root_of || root_of(*object->type) != TYPE_OBJECT)
		return;

	// A singleton's constructor returns the one that exists, and so does one that calls another.
	struct thread *self = thread_enter();
	bool is_new = self && object_set_add(&live_objects, object);
	thread_leave(self);
	if (!is_new)
		return;
	struct type_query facts = { 0 };
	query(*object->type, &facts); // It tells nothing of a plug-in's types before GLib 2.78.
	const char *name = name_of(*object->type);
	resource_created(objects,
			 (struct creation){ name, (uintptr_t)object,
					    facts.instance_bytes ? facts.instance_bytes : sizeof *object,
					    name },
			 caller);
}

static void ending(const void *object)
{
	struct thread *self = thread_enter();
	if (self)
		object_set_remove(&live_objects, object);
	thread_leave(self);
	resource_released(objects, (uintptr_t)object);
}

// clang-format off
#define MAKING(X) \
	X(g_object_newv) X(g_object_new_with_properties) X(g_object_new_valist) X(g_type_create_instance) \
	X(g_object_bind_property) X(g_binding_group_new) X(g_signal_group_new)
// clang-format on

#define X(name) \
	WORD_HOOK(name) \
	{ \
		word object = CALL_REAL(name); \
		made((const struct object *)object, CALLER()); \
		return object; \
	}
MAKING(X)
#undef X

#define BINDING_HOOK(name) \
	TRACKER_HOOK(void *, name, (word a, word b, word c, word d, word e, word f, word g, word h, word i)) \
	{ \
		void *binding = real_##name(a, b, c, d, e, f, g, h, i); \
		made(binding, CALLER()); \
		return binding; \
	}

BINDING_HOOK(g_object_bind_property_full)
BINDING_HOOK(g_object_bind_property_with_closures)

TRACKER_HOOK(void *, g_object_new, (size_t type, const char *first_property, ...))
{
	va_list values;
	va_start(values, first_property);
	void *(*with_list)(size_t, const char *, va_list) = (void *)real_g_object_new_valist;
	void *object =
		first_property ? with_list(type, first_property, values) : real_g_object_new(type, NULL);
	va_end(values);
	made(object, CALLER());
	return object;
}

TRACKER_HOOK(void, g_type_free_instance, (void *instance))
{
	ending(instance);
	real_g_type_free_instance(instance);
}

/// For any other list, no object lies at that address.
TRACKER_HOOK(void, g_datalist_clear, (char *data))
{
	ending(data - offsetof(struct object, data));
	real_g_datalist_clear(data);
}

static void count_references(const void *address, void *self)
{
	const struct object *object = address;
	char text[48];
	if (!nolibc_readable((uintptr_t)&object->reference_count))
		return;
	unsigned count = object->reference_count;
	stpcpy(text_put_number(text, count, 10), count == 1 ? " reference" : " references");
	resource_report_update(self, objects, UPDATE_REMARK, (uintptr_t)object, text);
}

static void finish(struct thread *self)
{
	object_set_each(&live_objects, count_references, self);
}

// clang-format off
#define X(name) TRACKER_ROW(name),
static const struct redirection hooks[] = {
	MAKING(X) X(g_object_bind_property_full) X(g_object_bind_property_with_closures) X(g_object_new)
	X(g_type_free_instance) X(g_datalist_clear)
};
#undef X
// clang-format on

const struct tracker gobject_tracker = { TRACKER_TYPES(objects), TRACKER_HOOKS(hooks),
					 .hooks_later_libraries = true, .finish = finish };
