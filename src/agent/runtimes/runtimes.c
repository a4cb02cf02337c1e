/// Finds the language runtimes that are loaded in a process, and installs their hooks.
#include "agent/runtimes/runtimes.h"

#include "agent/core/modules.h"
#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "agent/runtimes/jit.h"

#define X(NAME, name, ...) &name##_runtime,
static const struct runtime *const runtimes[] = { RUNTIMES(X) };
#undef X
/// The object of each runtime, and of its companion. A second copy of either in one process is left alone.
static const struct link_map *_Atomic loaded_from[RUNTIME_COUNT], *_Atomic companion_from[RUNTIME_COUNT];
const struct runtime *_Atomic script_runtimes[SCRIPT_RUNTIME_COUNT];

void *runtime_symbol(struct link_map *object, const char *name)
{
	// A program that is not position-independent takes a copy of the variables that it uses.
	struct definition copy = object_find(objects_first(), name);
	bool is_copied = copy.object && ELF64_ST_TYPE(copy.symbol->st_info) == STT_OBJECT;
	return definition_address(is_copied ? copy : object_find(object, name));
}

static void replace_script_runtime(const struct runtime *old, const struct runtime *new)
{
	for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++) {
		const struct runtime *expected = old;
		if (atomic_compare_exchange_strong(&script_runtimes[i], &expected, new))
			break;
	}
	agent.code_version |= CODE_HAS_SCRIPTS;
	agent.code_version++;
}

void runtime_give_up(const struct runtime *runtime)
{
	replace_script_runtime(runtime, NULL);
	writer_blind_spot(thread_current, runtime->if_unknown, 0);
}

static void start_if_found(const struct runtime *runtime, const struct link_map *_Atomic *from,
			   struct link_map *object)
{
	const struct link_map *none = NULL;
	if (!runtime || !object_find(object, runtime->marker).object ||
	    !atomic_compare_exchange_strong(from, &none, object))
		return;
	int saved_errno = errno;
	modules_find((uintptr_t)object->l_ld); // So that its unloading is noticed.
	if (!runtime->start(object))
		writer_blind_spot(thread_current, runtime->if_unknown, 0);
	else if (runtime->hash_frames)
		replace_script_runtime(NULL, runtime);
	errno = saved_errno;
}

void runtimes_notice(struct link_map *object)
{
	jit_notice(object);
	for (size_t i = 0; i < LENGTH(runtimes); i++) {
		const struct runtime *runtime = runtimes[i];
		if (runtime_is_wanted(runtime->part)) {
			start_if_found(runtime, &loaded_from[i], object);
			start_if_found(runtime->companion, &companion_from[i], object);
		} else if (runtime->part & RUNTIMES_STARTING_EARLY &&
			   object_find(object, runtime->marker).object) {
			modules_blind_spot(thread_current, BLIND_RUNTIME_OFF, (uintptr_t)object->l_ld);
		}
	}
}

void runtimes_start(void)
{
	jit_start();
	for (struct link_map *object = objects_first(); object; object = object->l_next)
		runtimes_notice(object);
}

void runtimes_unloaded(const struct link_map *object)
{
	jit_unloaded(object);
	for (size_t i = 0; i < LENGTH(runtimes); i++) {
		if (companion_from[i] == object)
			companion_from[i] = NULL;
		if (loaded_from[i] != object)
			continue;
		if (runtimes[i]->hash_frames)
			replace_script_runtime(runtimes[i], NULL);
		loaded_from[i] = NULL;
	}
}

void runtimes_after_fork(void)
{
	jit_after_fork();
	for (size_t i = 0; i < LENGTH(runtimes); i++)
		if (loaded_from[i] && runtimes[i]->after_fork)
			runtimes[i]->after_fork();
}
