#include "agent/hooks/hook_bypass.h"

#include "agent/core/modules.h"
#include "agent/core/redirect.h"
#include "agent/core/writer.h"
#include "agent/resources/tracker_modules.h"

static const struct link_map *last_at_start;
/// libc's own import, which is bound from the start and never unloaded, and what it held then.
static void *const *import;
static const void *bound_to;

static void report(struct thread *self, enum blind_spot kind, uintptr_t address)
{
	modules_find(address); // So that the note can name it.
	writer_blind_spot(self, kind, address);
}

void hook_bypass_start(void)
{
	for (const struct link_map *object = objects_first(); object; object = object->l_next)
		last_at_start = object;
	import = redirect_find_import(objects_find(objects_first(), "gnu_get_libc_version").object, "malloc");
	bound_to = import ? *import : NULL;
}

void hook_bypass_check_library(struct thread *self, struct link_map *object)
{
	if (!last_at_start || !object_find(object, "malloc").object)
		return;
	for (const struct link_map *old = last_at_start; old; old = old->l_prev)
		if (old == object)
			return;
	report(self, BLIND_LATE_MALLOC, (uintptr_t)object->l_ld);
}

void hook_bypass_check_imports(struct thread *self)
{
	if (!import || *import == bound_to)
		return;
	const struct link_map *taker = modules_object_at((uintptr_t)*import);
	if (!taker || !tracker_modules_include(taker))
		report(self, BLIND_REBOUND, (uintptr_t)*import);
}
