/// Detects and reports libraries whose calls of `malloc` bypass the agent's hooks.
#include "agent/hooks/hook_bypass.h"

#include "agent/core/modules.h"
#include "agent/core/redirect.h"
#include "agent/core/upcalls.h"

/// libc's own import, which is bound from the start and never unloaded, and what it held then.
static void *const *import;
static const void *bound_to;

void hook_bypass_start(void)
{
	import = redirect_find_import(objects_libc(), "malloc");
	bound_to = import ? *import : NULL;
}

void hook_bypass_check_imports(struct thread *self)
{
	if (!import || *import == bound_to)
		return;
	const struct link_map *taker = modules_object_at((uintptr_t)*import);
	if (!taker || !tracker_modules_include(taker))
		modules_blind_spot(self, BLIND_REBOUND, (uintptr_t)*import);
}
