#include "agent/real.h"

struct real_functions real;

void real_resolve(void)
{
	static atomic_bool resolved;
	if (resolved)
		return;
	// Threads that race here store the same values. Nothing is redirected before one has finished.
	struct real_functions found;
	struct link_map *next = objects_behind_own();
#define X(name) found.name = definition_address(objects_find(next, #name));
	REAL_FUNCTIONS(X)
#undef X
	found.allocator = objects_find(next, "malloc").object;
	found.allocator_is_plain = object_is_named(found.allocator, "libc.so") ||
				   object_find(found.allocator, "mallctl").object ||
				   object_find(found.allocator, "tc_malloc").object ||
				   object_find(found.allocator, "mi_malloc").object;
	if (!resolved)
		real = found;
	resolved = true;
}
