/// Hooks for C++'s operators new and delete.
///
/// Those of the standard library and of allocators all mean "malloc, then the new-handler, then throw",
/// so the hooks do the first two themselves. No exception ever passes through the guard, and what the
/// handler frees is recorded. Operators that the program replaces are left alone: what they take from
/// `malloc` is seen there. So is all of a C++ library that is loaded later.
#include "agent/core/heap.h"
#include "agent/core/real.h"
#include "agent/core/redirect.h"
#include "agent/hooks/hooks.h"

typedef void (*new_handler)(void);

static new_handler (*get_new_handler)(void);

static INLINE void *allocate(size_t size, size_t alignment)
{
	void *block = NULL;
	size += !size;
	if (!alignment)
		return real.malloc(size);
	return real.posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size) ? NULL
												      : block;
}

static COLD bool run_new_handler(void)
{
	new_handler handler = get_new_handler ? get_new_handler() : NULL;
	if (handler)
		handler();
	return handler;
}

static INLINE void *allocate_recorded(size_t size, size_t alignment, enum entry_point entry,
				      struct caller caller)
{
	struct thread *self = thread_enter();
	void *block = allocate(size, alignment);
	heap_allocated(self, block, size, entry, caller);
	return block;
}

/// Out of memory, the real operator throws, or for a nothrow form runs the handler and catches.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define HOOK_NEW(name, entry, parameters, arguments, alignment, throws) \
	static void *(*real##name)parameters; \
	static NOINLINE void *recorded##name parameters \
	{ \
		void *block; \
		while (!(block = allocate_recorded(size, alignment, entry, CALLER()))) \
			if (!throws || !run_new_handler()) \
				return real##name arguments; \
		return block; \
	} \
	static void *hook##name parameters \
	{ \
		void *block = heap_allocation_passes(size) ? allocate(size, alignment) : NULL; \
		return block ? block : recorded##name arguments; \
	}
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
#define NEW_FORMS(X, kind, entry) \
	X(kind##m, entry, (size_t size), (size), 0, true) \
	X(kind##mRKSt9nothrow_t, entry, (size_t size, const void *tag), (size, tag), 0, false) \
	X(kind##mSt11align_val_t, entry, (size_t size, size_t align), (size, align), align, true) \
	X(kind##mSt11align_val_tRKSt9nothrow_t, entry, (size_t size, size_t align, const void *tag), \
	  (size, align, tag), align, false)
#define NEWS(X) NEW_FORMS(X, _Znw, ENTRY_NEW) NEW_FORMS(X, _Zna, ENTRY_NEW_ARRAY)

#define DELETE_FORMS(X, kind) \
	X(kind##Pv) X(kind##Pvm) X(kind##PvRKSt9nothrow_t) X(kind##PvSt11align_val_t) X(kind##PvmSt11align_val_t) \
	X(kind##PvSt11align_val_tRKSt9nothrow_t)
#define DELETES(X) DELETE_FORMS(X, _Zdl) DELETE_FORMS(X, _Zda)

NEWS(HOOK_NEW)
// Every form of delete has the block first, and needs no other argument.
HOOK_FREE(static, hook_delete, real.free, (void *block), (block))

#define DELETE_POINTER(name) static void *real##name;
DELETES(DELETE_POINTER)

#define NEW_ROW(name, ...) REDIRECTION(#name, hook##name, real##name),
#define DELETE_ROW(name) REDIRECTION(#name, hook_delete, real##name),
static const struct redirection rows[] = { NEWS(NEW_ROW) DELETES(DELETE_ROW) };
// clang-format on

static bool is_standard(const struct link_map *object)
{
	return object_is_named(object, "libstdc++.so") || object_is_named(object, "libc++.so") ||
	       object_is_named(object, "libc++abi.so");
}

void new_hooks_start(struct thread *self)
{
	struct link_map *first = objects_first();
	if (!objects_find(first, "_Znwm").object)
		return;
	if (object_find(real.allocator, "__sanitizer_print_stack_trace").object) {
		writer_blind_spot(self, BLIND_SANITIZER, 0);
		return;
	}
	get_new_handler = definition_address(objects_find(first, "_ZSt15get_new_handlerv"));

	// The standard library's forms call each other, so one that is replaced changes them all.
	bool all_plain = objects_find(first, "malloc").object == objects_own();
	for (size_t i = 0; i < LENGTH(rows); i++) {
		struct link_map *provider = objects_find(first, rows[i].name).object;
		all_plain &= !provider || provider == real.allocator || is_standard(provider);
	}
	redirect(all_plain ? NULL : real.allocator, rows, LENGTH(rows));
}
