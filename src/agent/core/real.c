/// Finds the real functions, such as libc's `malloc`, that the exported hooks call.
#include "agent/core/real.h"

#include <string.h>

struct real_functions real;

static bool binds_prefix(const struct link_map *object, const char *prefix, enum relocation_table which)
{
	const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
	const char *names = object_table(object, DT_STRTAB);
	size_t count;
	for (const Elf64_Rela *row = object_relocations(object, which, &count); count--; row++)
		if (strncmp(names + symbols[ELF64_R_SYM(row->r_info)].st_name, prefix, strlen(prefix)) == 0)
			return true;
	return false;
}

/// Some builds of mimalloc and tcmalloc import their own entry points, and so reach them through our hooks.
static bool calls_itself(const struct link_map *object, const char *prefix)
{
	return binds_prefix(object, prefix, RELOCATIONS_PLT) ||
	       binds_prefix(object, prefix, RELOCATIONS_DATA);
}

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
	found.allocator_is_plain =
		object_is_named(found.allocator, "libc.so") ||
		object_find(found.allocator, "mallctl").object ||
		(object_find(found.allocator, "tc_malloc").object && !calls_itself(found.allocator, "tc_")) ||
		(object_find(found.allocator, "mi_malloc").object && !calls_itself(found.allocator, "mi_"));
	if (!resolved)
		real = found;
	resolved = true;
}
