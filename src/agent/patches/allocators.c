#include "agent/patches/allocators.h"

#include "agent/attach.h"
#include "agent/hooks/hook_bypass.h"
#include "agent/patches/arch.h"
#include "agent/patches/calls.h"
#include "agent/runtimes/runtimes.h"

#include <string.h>
#include <unwind.h>

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/// The objects up to this one were there at the start, and stay.
static const struct link_map *last_at_start;

__attribute__((used)) int call_unwound(int version, int actions)
{
	(void)version;
	if (actions & _UA_CLEANUP_PHASE)
		thread_leave(thread_current);
	return _URC_CONTINUE_UNWIND;
}

static NOINLINE uintptr_t call_inside_guard(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
					    any_function *original)
{
	uintptr_t result = original(a, b, c, d, e);
	__asm__ volatile(CALL_PERSONALITY : "+r"(result)); // Here, it also keeps the frame during the call.
	return result;
}

#define HOOK(name, action) \
	static uintptr_t name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
			      const struct patched *patched) \
	{ \
		any_function *original = (any_function *)patched->original; \
		struct call call; \
		call.arguments[0] = a, call.arguments[1] = b, call.arguments[2] = c, call.arguments[3] = d; \
		if (!call_begin(&call, action, &patched->shape, FRAME_MARK(), \
				(uintptr_t)__builtin_return_address(0))) \
			return original(a, b, c, d, e); \
		uintptr_t result = call_inside_guard(a, b, c, d, e, original); \
		call_end(&call, action, &patched->shape, result, CALLER()); \
		return result; \
	}

HOOK(allocating_hook, CALL_ALLOCATES)
HOOK(freeing_hook, CALL_FREES)
HOOK(general_hook, patched->shape.action)

static struct patch_route route(const struct patch *patch, const struct patched *patched, void *context)
{
	(void)context;
	enum call_action action = patched->shape.action;
	if (!patch->is_conventional)
		return (struct patch_route){ preserving_hook, ROUTE_PRESERVING };
	return (struct patch_route){ action == CALL_ALLOCATES ? allocating_hook
				     : action == CALL_FREES   ? freeing_hook
							      : general_hook,
				     ROUTE_SIXTH_ARGUMENT };
}

static bool has_symbol_table(int file)
{
	// Linkers put it among the last sections, before the tables of strings.
	Elf64_Ehdr header = { 0 };
	Elf64_Shdr sections[8] = { 0 };
	SYSTEM(pread64, file, &header, sizeof header, 0);
	size_t count = header.e_shnum < LENGTH(sections) ? header.e_shnum : LENGTH(sections);
	SYSTEM(pread64, file, sections, count * sizeof *sections,
	       header.e_shoff + (header.e_shnum - count) * sizeof *sections);
	for (size_t i = 0; i < count; i++)
		if (sections[i].sh_type == SHT_SYMTAB)
			return true;
	return false;
}

static bool imports(const struct link_map *object, const char *name)
{
	const char *names = object_table(object, DT_STRTAB);
	return names && memmem(names, object_value(object, DT_STRSZ), name, strlen(name) + 1);
}

/// Spares most programs the question. The well-known allocators all give pages back with madvise().
static bool may_have_allocator(struct link_map *program, int file)
{
	return object_find(program, "malloc").object || has_symbol_table(file) || imports(program, "madvise");
}

/// True if it has an allocator that is now patched, or that the profile tells of.
static bool patch_object(struct thread *self, struct link_map *object)
{
	bool is_program = object == objects_first();
	if (object == objects_own() || object_is_named(object, "linux-vdso"))
		return false;
	struct readable_file file = patch_open_file(object);
	bool asks = agent.settings.wraps_functions || (file.fd >= 0 && may_have_allocator(object, file.fd));
	struct patch_answer *answer =
		asks ? patch_ask(file.fd, (struct patch_request){ 0, is_program }) : NULL;
	readable_file_close(file);

	bool allocates = false, failed = asks && !answer;
	for (size_t i = 0; answer && i < answer->count; i++)
		allocates |= answer->patches[i].shape.action == CALL_ALLOCATES;
	if (answer && answer->count && !attach_has_jumps()) // An earlier attach has made them.
		failed = !patch_apply(object, answer, route, NULL);
	patch_answer_free(answer);
	if (failed) {
		modules_find((uintptr_t)object->l_ld); // So that the note can name it.
		writer_blind_spot(self, BLIND_UNPATCHED, (uintptr_t)object->l_ld);
	}
	return allocates || failed;
}

bool patched_allocators_start(struct thread *self)
{
	struct link_map *object = objects_first();
	bool is_covered = patch_object(self, object);
	while (agent.settings.wraps_functions && (last_at_start = object, object = object->l_next))
		patch_object(self, object);
	return is_covered;
}

static void patch_if_new(struct thread *self, uintptr_t address)
{
	const struct module *module = modules_find(address);
	for (const struct link_map *old = last_at_start; module && old; old = old->l_prev)
		if (old == module->object)
			return;
	if (module)
		patch_object(self, module->object);
}

/// The start-up code of every library calls this, if it exists, before the library's constructors. So the
/// recording starts before those even where the program's own `malloc` keeps our hooks from being called.
EXPORT void __gmon_start__(void); // NOLINT: the start-up code names it.
EXPORT void __gmon_start__(void) // NOLINT
{
	struct thread *self = thread_enter();
	if (self && last_at_start)
		patch_if_new(self, (uintptr_t)__builtin_return_address(0));
	if (self) {
		struct link_map *object = modules_object_at((uintptr_t)__builtin_return_address(0));
		runtimes_notice(object);
		hook_bypass_check_library(self, object);
	}
	thread_leave(self);
}
