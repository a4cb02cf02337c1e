/// Declarations for the files that read R's frames and sample its heap. They run no R code.
#pragma once

#include "agent/runtimes/scripts.h"
#include "wire/r_layout.h"

#include <setjmp.h>
#include <string.h>

/// Offsets in a context, which are the same from R 4.2 to 4.6.
enum {
	R_CONTEXT_NEXT = 0,
	R_CONTEXT_FLAGS = 8,
	R_CONTEXT_REST = 16 + sizeof(sigjmp_buf), ///< That buffer's size depends on the processor.
	R_CONTEXT_FUNCTION = R_CONTEXT_REST + 16,
	R_CONTEXT_CALL = R_CONTEXT_REST + 32,
	R_CONTEXT_CODE = R_CONTEXT_REST + 96,
	R_CONTEXT_PC = R_CONTEXT_REST + 104, ///< Points to the interpreter's variable.
	R_CONTEXT_CODE_OFFSET = R_CONTEXT_REST + 112, ///< From 4.4.
};

static INLINE const void *r_part(const void *object, size_t offset)
{
	return FIELD_AT(const void *, object, offset);
}

/// For an object that is known to be one. A vector with an alternative representation has no `enum r_type`.
static INLINE unsigned r_type_of(const void *object)
{
	return FIELD_AT(uint32_t, object, 0) & (R_TYPE_MASK | R_IS_ALTERNATIVE);
}

static INLINE size_t r_length(const void *vector)
{
	return FIELD_AT(size_t, vector, R_VECTOR_LENGTH);
}

/// Whether a piece of code is a call of the function with that name.
static inline bool r_calls(const void *code, const char *name)
{
	const void *callee = r_type_of(code) == R_CALL ? r_part(code, R_CAR) : NULL;
	return callee && r_type_of(callee) == R_SYMBOL &&
	       strcmp((const char *)r_part(callee, R_SYMBOL_NAME) + R_VECTOR_DATA, name) == 0;
}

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

/// What a function is doing: an instruction of byte code, or else a call in parsed code. Any may be NULL.
struct r_position {
	const void *code;
	size_t offset;
	const void *call; ///< Of another function. It is only to be compared.
	const void *primitive; ///< The same for the innermost assignment or arithmetic.
};

/// A call in progress. Any of these may be NULL or unreadable.
struct r_frame {
	const void *callee; ///< The expression that names the function.
	const void *function;
	const void *source; ///< A `srcref` for the expression that it is evaluating.
	struct r_position position;
};

bool r_names_start(struct link_map *object);
/// Whether the memory is readable, and holds an object of this type.
bool r_is(const void *object, enum r_type type);
/// The first class of the object, or an empty string.
const char *r_class_name(const void *object);
/// A `script_namer` for the `struct r_position` of the script's top level.
bool r_name_top_level(const void *position, struct script_name *name);
/// A `script_namer` for a `struct r_frame`.
bool r_name_frame(const void *frame, struct script_name *name);
