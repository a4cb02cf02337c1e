/// Hooks `munmap` and similar functions so that MPI libraries can still patch the real code.
#include "agent/core/patchable.h"

#include "agent/core/agent.h"

#include <string.h>

static const char *const names[] = { "mmap", "mmap64", "munmap", "mremap", "madvise",
				     "brk",  "sbrk",   "shmat",  "shmdt" };

static struct patchable {
	const Elf64_Sym *symbol;
	void *function, *hook;
} patchables[12]; // An allocator may define some of them too, and libc's are then redirected beside its own.

static void *resolve(const struct patchable *patchable, uintptr_t caller)
{
	bool binds =
		caller - agent.loader_start < agent.loader_bytes || object_segment_at(objects_own(), caller);
	return binds ? patchable->hook : patchable->function;
}

// clang-format off
#define EACH_PLACE(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define RESOLVER(place) \
	static void *resolve_##place(void) { return resolve(&patchables[place], (uintptr_t)__builtin_return_address(0)); }
#define RESOLVER_ROW(place) resolve_##place,
EACH_PLACE(RESOLVER)
static void *(*const resolvers[LENGTH(patchables)])(void) = { EACH_PLACE(RESOLVER_ROW) };
// clang-format on

static bool is_patchable(const char *name)
{
	for (size_t i = 0; i < LENGTH(names); i++)
		if (strcmp(names[i], name) == 0)
			return true;
	return false;
}

void *patchable_resolver(struct definition definition, const char *name, void *hook)
{
	if (!is_patchable(name))
		return NULL;
	for (size_t i = 0; i < LENGTH(patchables); i++) {
		if (!patchables[i].symbol)
			patchables[i] =
				(struct patchable){ definition.symbol, definition_address(definition) };
		if (patchables[i].symbol == definition.symbol) {
			patchables[i].hook = hook;
			return (void *)resolvers[i];
		}
	}
	return NULL;
}
