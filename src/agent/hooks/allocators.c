/// Entry points that only some allocators have: C23's sized frees, and those of jemalloc, tcmalloc
/// and mimalloc. They are hooked where they exist, and nowhere else.
#include "agent/core/real.h"
#include "agent/core/redirect.h"
#include "agent/hooks/hooks.h"
#include "agent/patches/calls.h"
#include "wire/allocator_functions.h"

// No entry point has more than six arguments, and all are passed in general registers. So every hook takes
// six words, and hands them on.
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef uintptr_t any_function(PARAMETERS);

/// mi_new() and tc_new() may throw.
static NOINLINE uintptr_t call_inside_guard(PARAMETERS, any_function *original)
{
	uintptr_t result = original(ARGUMENTS);
	__asm__ volatile(CALL_PERSONALITY : "+r"(result)); // Here, it also keeps the frame during the call.
	return result;
}

/// The shape is a constant, so little of this function and the next remains.
static INLINE uintptr_t record_call(PARAMETERS, any_function *original, struct call_shape shape,
				    uintptr_t frame, struct caller caller)
{
	struct call call = { { a, b, c, d } };
	if (!call_begin(&call, shape.action, &shape, frame, caller.pc))
		return original(ARGUMENTS);
	uintptr_t result =
		shape.action == CALL_FREES ? original(ARGUMENTS) : call_inside_guard(ARGUMENTS, original);
	call_end(&call, shape.action, &shape, result, caller);
	return result;
}

/// True if the call needs no record and no guard.
static INLINE bool call_passes(struct call_shape shape, const uintptr_t arguments[SHAPE_ARGUMENT_COUNT])
{
	const void *block = (const void *)arguments[shape.block];
	size_t size = arguments[shape.size];
	size = shape.count == NO_ARGUMENT ? size : heap_product(arguments[shape.count], size);
	switch (shape.action) {
	case CALL_ALLOCATES:
	case CALL_ALLOCATES_INTO:
		return heap_allocation_passes(size);
	case CALL_RESIZES:
		return heap_free_passes(block) && heap_allocation_passes(size);
	case CALL_FREES:
		return heap_free_passes(block);
	default:
		return false;
	}
}

// Beside a library's own malloc, all its prefixed functions count as one entry point.
#define ENTRY_AFTER_(entry) (entry)
#define ENTRY_AFTER_mi_(entry) ENTRY_MIMALLOC
#define ENTRY_AFTER_tc_(entry) ENTRY_TCMALLOC

#define HOOK(prefix, name, ...) \
	static any_function *real_##prefix##name; \
	static NOINLINE uintptr_t recorded_##prefix##name(PARAMETERS) \
	{ \
		struct call_shape shape = __VA_ARGS__; \
		shape.entry = ENTRY_AFTER_##prefix(shape.entry); \
		return record_call(ARGUMENTS, real_##prefix##name, shape, FRAME_MARK(), CALLER()); \
	} \
	static uintptr_t hook_##prefix##name(PARAMETERS) \
	{ \
		return call_passes((struct call_shape)__VA_ARGS__, (uintptr_t[]){ a, b, c, d }) \
			       ? real_##prefix##name(ARGUMENTS) \
			       : recorded_##prefix##name(ARGUMENTS); \
	}
#define ROW(prefix, name, ...) REDIRECTION(#prefix #name, hook_##prefix##name, real_##prefix##name),

// clang-format off
#define UNPREFIXED(X) JEMALLOC_FUNCTIONS(X, )
#define TCMALLOC(X) STANDARD_FUNCTIONS(X, tc_) TCMALLOC_FUNCTIONS(X, tc_)
#define MIMALLOC(X) STANDARD_FUNCTIONS(X, mi_) MIMALLOC_FUNCTIONS(X, mi_) MIMALLOC_ALIASES(X, )

UNPREFIXED(HOOK) TCMALLOC(HOOK) MIMALLOC(HOOK)

static const struct redirection unprefixed_rows[] = { UNPREFIXED(ROW) };
static const struct redirection tcmalloc_rows[] = { TCMALLOC(ROW) };
static const struct redirection mimalloc_rows[] = { MIMALLOC(ROW) };
// clang-format on

void allocator_hooks_start(void)
{
	redirect(real.allocator, unprefixed_rows, LENGTH(unprefixed_rows));
	if (object_find(real.allocator, "tc_malloc").object)
		redirect(real.allocator, tcmalloc_rows, LENGTH(tcmalloc_rows));
	if (object_find(real.allocator, "mi_malloc").object)
		redirect(real.allocator, mimalloc_rows, LENGTH(mimalloc_rows));
}
