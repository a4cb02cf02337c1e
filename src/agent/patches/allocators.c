/// Patches the allocators that are linked into the program, and the functions that the user wraps.
#include "agent/patches/allocators.h"

#include "agent/core/real.h"
#include "agent/core/upcalls.h"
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

#define IMPORTS(object, ...) object_imports_any(object, (const char *const[]){ __VA_ARGS__, NULL })

/// Whether the allocators that are known by name are looked for in it. Those of libc and of the library that
/// provides `malloc` have hooks.
static bool may_be_searched(const struct link_map *object)
{
	return object == objects_first() ||
	       (object != real.allocator && !object_is_named(object, "libc.so.6") &&
		(uintptr_t)object->l_ld - agent.loader_start >= agent.loader_bytes);
}

enum suspicion {
	HAS_NO_ALLOCATOR,
	MAY_HAVE_IF_NOT_STRIPPED,
	MAY_HAVE_ALLOCATOR,
};

/// Spares most files a request to the collector, and most libraries even a system call. An allocator must map
/// its memory, and the well-known ones all give pages back with madvise().
static enum suspicion suspect(struct link_map *object)
{
	if (!may_be_searched(object))
		return HAS_NO_ALLOCATOR;
	if (object_find(object, "malloc").object || object_find(object, "mi_malloc").object ||
	    IMPORTS(object, "madvise"))
		return MAY_HAVE_ALLOCATOR;
	return object == objects_first() || IMPORTS(object, "mmap", "mmap64", "sbrk")
		       ? MAY_HAVE_IF_NOT_STRIPPED
		       : HAS_NO_ALLOCATOR;
}

enum patching {
	PATCH_NOW,
	PATCH_WAS_DONE, ///< By an earlier attach.
	PATCH_IS_UNSAFE, ///< Threads may be running its code.
};

static _Atomic bool has_patched;

bool patched_allocators_exist(void)
{
	return has_patched;
}

/// True if it has an allocator that is now patched, or that the profile reports.
static bool patch_object(struct thread *self, struct link_map *object, enum patching patching)
{
	enum suspicion suspicion = suspect(object);
	if ((!suspicion && !agent.settings.wraps_functions) || object == objects_own() ||
	    object_is_named(object, "linux-vdso"))
		return false;
	struct readable_file file = patch_open_file(object);
	bool wants_known = suspicion == MAY_HAVE_ALLOCATOR || (suspicion && has_symbol_table(file.fd));
	bool asks = agent.settings.wraps_functions || (file.fd >= 0 && wants_known);
	struct patch_answer *answer =
		asks ? patch_ask(file.fd, (struct patch_request){ 0, wants_known }) : NULL;
	readable_file_close(file);

	bool allocates = false, failed = asks && !answer;
	for (size_t i = 0; answer && i < answer->count; i++)
		allocates |= answer->patches[i].shape.action == CALL_ALLOCATES;
	if (answer && answer->count && patching != PATCH_WAS_DONE)
		failed = patching == PATCH_IS_UNSAFE || !patch_apply(object, answer, route, NULL);
	patch_answer_free(answer);
	if (allocates && !failed) {
		mapping_add_allocator(object);
		has_patched = true;
	}
	if (failed)
		modules_blind_spot(self, BLIND_UNPATCHED, (uintptr_t)object->l_ld);
	return allocates || failed;
}

/// The objects up to this one in the loader's list have been examined.
static struct link_map *_Atomic last_examined;

bool patched_allocators_start(struct thread *self)
{
	enum patching patching = deferred_jumps.count ? PATCH_WAS_DONE : PATCH_NOW;
	bool is_covered = patch_object(self, objects_first(), patching);
	struct link_map *object = objects_first();
	while (object->l_next)
		patch_object(self, object = object->l_next, patching);
	last_examined = object;
	return is_covered;
}

void patched_allocators_add_libraries(struct thread *self, const struct link_map *object)
{
	if (!object || !object_was_opened_later(object))
		return;
	// The list is searched because frees of the loader go unseen under an allocator that is not patched.
	struct link_map *next = objects_first();
	while (next && next != last_examined)
		next = next->l_next;
	// Libraries without the usual start-up code announce nothing, and may be from an earlier dlopen().
	bool is_new = false;
	for (next = next ? next->l_next : (struct link_map *)object; next; next = next->l_next) {
		last_examined = next;
		is_new = is_new || IMPORTS(next, "__gmon_start__");
		if (self && !patch_object(self, next, is_new ? PATCH_NOW : PATCH_IS_UNSAFE) &&
		    !agent.is_attached && object_find(next, "malloc").object)
			modules_blind_spot(self, BLIND_LATE_MALLOC, (uintptr_t)next->l_ld);
	}
}

void patches_loader_freed(const void *block)
{
	patch_release(block);
	if (block && block == last_examined)
		last_examined = last_examined->l_prev;
}
