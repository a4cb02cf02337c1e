#include "agent/patches/allocators.h"

#include "agent/patches/arch.h"
#include "agent/patches/calls.h"
#include "agent/resources/mapping.h"

#include <string.h>
#include <unwind.h>

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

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

/// Spares most programs a request to the collector. The well-known allocators all give pages back with
/// madvise().
static bool may_have_allocator(struct link_map *program, int file)
{
	return object_find(program, "malloc").object || has_symbol_table(file) || imports(program, "madvise");
}

/// True if it has an allocator that is now patched, or that the profile reports.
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
	if (answer && answer->count && !deferred_jumps.count) // An earlier attach has made them.
		failed = !patch_apply(object, answer, route, NULL);
	patch_answer_free(answer);
	if (allocates && !failed)
		mapping_add_allocator(object);
	if (failed)
		modules_blind_spot(self, BLIND_UNPATCHED, (uintptr_t)object->l_ld);
	return allocates || failed;
}

bool patched_allocators_start(struct thread *self)
{
	struct link_map *object = objects_first();
	bool is_covered = patch_object(self, object);
	while (agent.settings.wraps_functions && (object = object->l_next))
		patch_object(self, object);
	return is_covered;
}

void patched_allocators_add_library(struct thread *self, uintptr_t address)
{
	const struct module *module = agent.settings.wraps_functions ? modules_find(address) : NULL;
	if (module && object_was_opened_later(module->object))
		patch_object(self, module->object);
}
