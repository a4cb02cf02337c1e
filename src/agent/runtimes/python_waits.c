/// Notices when a thread releases the GIL to wait for a library's own threads; see waiting.h.
#include "agent/core/modules.h"
#include "agent/core/redirect.h"
#include "agent/runtimes/python.h"
#include "agent/runtimes/waiting.h"

#include <string.h>

static struct code_range interpreter_code;
static void *(*real_save_thread)(void);
static void (*real_restore_thread)(void *state);

/// The interpreter and its standard modules release the GIL to wait for time or input, not for threads of
/// their own.
static bool may_have_workers(uintptr_t pc)
{
	static _Atomic uintptr_t last; // The address that was asked about last, then the answer in one bit.
	uintptr_t known = atomic_load_explicit(&last, memory_order_relaxed);
	if (known >> 1 == pc)
		return known & 1;
	const struct link_map *object = modules_object_at(pc);
	bool may = object && (!strstr(object->l_name, "/lib-dynload/") || object_is_named(object, "_ctypes"));
	atomic_store_explicit(&last, pc << 1 | may, memory_order_relaxed);
	return may;
}

/// A library calls PyEval_SaveThread() to release the GIL while it works.
static void *save_thread(void)
{
	uintptr_t pc = (uintptr_t)__builtin_return_address(0);
	struct thread *self = code_range_has(interpreter_code, pc) ? NULL : thread_enter();
	if (self && may_have_workers(pc))
		scripts_begin_wait(self, &python_runtime, (union site_kind){ .bits = ENTRY_PYTHON_OBJECT });
	thread_leave(self);
	return real_save_thread();
}

static void restore_thread(void *state)
{
	waiting_end();
	real_restore_thread(state);
}

void python_waits_start(struct link_map *object, struct code_range code)
{
	interpreter_code = code;
	const struct redirection waits[] = {
		REDIRECTION("PyEval_RestoreThread", restore_thread, real_restore_thread),
		REDIRECTION("PyEval_SaveThread", save_thread, real_save_thread)
	};
	redirect(object, waits, sizeof waits / sizeof *waits);
}
