/// Hooks for the C library's allocation functions, and the table of all hooks that are redirected in libc.
#include "agent/core/heap.h"
#include "agent/core/modules.h"
#include "agent/core/real.h"
#include "agent/core/redirect.h"
#include "agent/core/sandbox.h"
#include "agent/hooks/api.h"
#include "agent/hooks/hook_bypass.h"
#include "agent/hooks/hooks.h"
#include "agent/patches/allocators.h"
#include "agent/resources/mapping.h"

/// `prefix` goes before each hook's name, and `next` is the table of real functions.
// clang-format off
#define HOOK_FAMILY(linkage, prefix, next) \
	HOOK_ALLOCATE(linkage, prefix##malloc, (next).malloc, ENTRY_MALLOC, (size_t size), (size), size) \
	HOOK_ALLOCATE(linkage, prefix##calloc, (next).calloc, ENTRY_CALLOC, \
		      (size_t count, size_t size), (count, size), heap_product(count, size)) \
	HOOK_ALLOCATE(linkage, prefix##aligned_alloc, (next).aligned_alloc, ENTRY_ALIGNED_ALLOC, \
		      (size_t alignment, size_t size), (alignment, size), size) \
	HOOK_ALLOCATE(linkage, prefix##memalign, (next).memalign, ENTRY_MEMALIGN, \
		      (size_t alignment, size_t size), (alignment, size), size) \
	HOOK_ALLOCATE(linkage, prefix##valloc, (next).valloc, ENTRY_VALLOC, (size_t size), (size), size) \
	HOOK_ALLOCATE(linkage, prefix##pvalloc, (next).pvalloc, ENTRY_PVALLOC, (size_t size), (size), size) \
	HOOK_ALLOCATE_INTO(linkage, prefix##posix_memalign, (next).posix_memalign, ENTRY_POSIX_MEMALIGN) \
	HOOK_RESIZE(linkage, prefix##realloc, (next).realloc, ENTRY_REALLOC, \
		    (void *block, size_t size), (block, size), size)

HOOK_FAMILY(EXPORT, , real)
HOOK_FREE(static INLINE, plain_free, real.free, (void *block), (block))
// clang-format on

static NOINLINE void free_for_loader(void *block)
{
	modules_loader_freed(block);
	plain_free(block);
}

EXPORT void free(void *block)
{
	if (unlikely((uintptr_t)__builtin_return_address(0) - agent.loader_start < agent.loader_bytes))
		free_for_loader(block);
	else
		plain_free(block);
}

/// Always inside the guard, because libc's calls `realloc`.
EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	struct resizing resizing = heap_resize_begin(block);
	void *result = real.reallocarray(block, count, size);
	heap_resize_end(resizing, result, heap_product(count, size), ENTRY_REALLOCARRAY, CALLER());
	return result;
}

// A library opened with RTLD_DEEPBIND, and dlsym() on libc itself, find libc's functions before ours.
// These hooks answer them, and still pass the call to libc, whichever allocator the program uses.
static struct real_functions libc, internal;

// clang-format off
HOOK_FAMILY(static, libc_, libc)
HOOK_FREE(static, libc_free, libc.free, (void *block), (block))
// clang-format on

static long libc_sysconf(int query)
{
	return api_sysconf(query, libc.sysconf);
}

#define LIBC_ROW(name) REDIRECTION(#name, libc_##name, libc.name)
#define INTERNAL_ROW(name) REDIRECTION("__libc_" #name, libc_##name, internal.name)
#define SANDBOX_ROW(name) REDIRECTION(#name, sandbox_##name, sandbox_real_##name)
#define EXEC_ROW(name) REDIRECTION(#name, exec_##name, exec_real_##name)
#define LIFETIME_ROW(name, hook) REDIRECTION(#name, lifetime_##hook, lifetime_real_##hook)

/// One table, because each costs a pass over the bindings of all libraries.
static const struct redirection libc_rows[] = {
	LIBC_ROW(malloc),
	LIBC_ROW(free),
	LIBC_ROW(calloc),
	LIBC_ROW(realloc),
	LIBC_ROW(aligned_alloc),
	LIBC_ROW(memalign),
	LIBC_ROW(valloc),
	LIBC_ROW(pvalloc),
	LIBC_ROW(posix_memalign),
	INTERNAL_ROW(malloc),
	INTERNAL_ROW(free),
	INTERNAL_ROW(calloc),
	INTERNAL_ROW(realloc),
	INTERNAL_ROW(memalign),

	LIBC_ROW(sysconf),
	SANDBOX_ROW(prctl),
	SANDBOX_ROW(syscall),
	LIFETIME_ROW(_Fork, bare_fork),
	EXEC_ROW(pidfd_spawn),
	EXEC_ROW(pidfd_spawnp),
	MAPPING_ROWS,
};

void malloc_hooks_start(struct thread *self)
{
	struct link_map *first = objects_find(objects_first(), "malloc").object;
	if (!agent.is_attached || agent.settings.wraps_functions)
		objects_mark_initial();
	if (!patched_allocators_start(self) &&
	    (agent.is_attached ? first == objects_first() : first != objects_own()))
		writer_blind_spot(self, BLIND_OWN_MALLOC, 0);
	mapping_hook_replacements();
	if (!redirect(objects_libc(), libc_rows, LENGTH(libc_rows)))
		writer_blind_spot(self, BLIND_DEEP_BINDING, 0);
	if (!agent.is_attached) // Its libraries may be unloaded, and its imports are about to change.
		hook_bypass_start();
}

/// AddressSanitizer refuses to start unless it is the first library. The order is harmless here.
EXPORT const char *__asan_default_options(void); // NOLINT: the sanitizer names it.
EXPORT const char *__asan_default_options(void) // NOLINT
{
	return "verify_asan_link_order=0";
}
