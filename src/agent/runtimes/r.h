/// The layout of R's objects, for the files that read its frames and sample its heap. They call no function
/// of R's.
#pragma once

#include "agent/runtimes/scripts.h"

#include <setjmp.h>

/// Offsets that are the same from R 4.2 to 4.6. The tests check them against running interpreters.
enum {
	R_CONTEXT_NEXT = 0,
	R_CONTEXT_FLAGS = 8,
	R_CONTEXT_REST = 16 + sizeof(sigjmp_buf), ///< That buffer's size depends on the processor.
	R_CONTEXT_FUNCTION = R_CONTEXT_REST + 16,
	R_CONTEXT_CALL = R_CONTEXT_REST + 32,

	R_ATTRIBUTES = 8,
	R_CAR = 32,
	R_CDR = 40,
	R_TAG = 48,
	R_SYMBOL_NAME = R_CAR,
	R_CLOSURE_BODY = R_CDR,
	R_CLOSURE_ENVIRONMENT = R_TAG,
	R_ENVIRONMENT_FRAME = R_CAR,
	R_ENVIRONMENT_PARENT = R_CDR,
	R_ENVIRONMENT_TABLE = R_TAG,
	R_VECTOR_LENGTH = 32,
	R_VECTOR_DATA = 48,

	R_NODE_BYTES = 56,
	R_PAGE_BYTES = 7960,
	R_PAGE_HEADER_BYTES = 8,
};

/// Parts of an object's first 32 bits.
enum {
	R_TYPE_MASK = 31,
	R_IS_ALTERNATIVE = 1 << 7,
	R_IS_MARKED = 1 << 24,
	R_CLASS_SHIFT = 29,
};

enum r_type {
	R_SYMBOL = 1,
	R_PAIR = 2,
	R_CLOSURE = 3,
	R_ENVIRONMENT = 4,
	R_CALL = 6,
	R_CHARACTERS = 9,
	R_LOGICALS = 10,
	R_INTEGERS = 13,
	R_REALS = 14,
	R_COMPLEXES = 15,
	R_STRINGS = 16,
	R_LIST = 19,
	R_EXPRESSIONS = 20,
	R_RAWS = 24,
	R_NEW_CHARACTERS = 73, ///< What R asks its allocator for.
};

/// R is not made for threads, but some programs call it from several in turn.
struct r_activity {
	const void *_Atomic thread; ///< The r_this_thread() that allocated last.
	atomic_bool has_moved; ///< There has been more than one.
	_Atomic uint64_t collection_count;
};

extern HIDDEN struct r_activity r_activity;

static INLINE const void *r_this_thread(void)
{
	return (const void *)&thread_current;
}

static INLINE bool r_runs_here(void)
{
	return atomic_load_explicit(&r_activity.thread, memory_order_relaxed) == r_this_thread();
}

/// Hooks R's allocator. False if that is not possible.
bool r_heap_start(struct link_map *object);

/// A call in progress. Any of these may be NULL or unreadable.
struct r_frame {
	const void *callee; ///< The expression that names the function.
	const void *function;
	const void *source; ///< A `srcref` for the expression that it is evaluating.
};

bool r_names_start(struct link_map *object);
/// Whether the memory is readable, and holds an object of this type.
bool r_is(const void *object, enum r_type type);
/// A `script_namer` for a `struct r_frame`.
bool r_name_frame(const void *frame, struct script_name *name);
