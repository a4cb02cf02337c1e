/// Tells which of CPython's code objects are the user's, which are installed, and which one begins an import.
/// Any thread may ask about the code of its own frames.
#pragma once

#include "agent/runtimes/python.h"

enum code_kind {
	CODE_INSTALLED, ///< Also generated code, and whatever is no live code object.
	CODE_OWN,
	CODE_IMPORT,
	CODE_KIND_MASK = 3
};

enum {
	CODE_KIND_BITS = 14
};

/// Each entry is the address of a code object with its kind in the low bits. An object has two places, side
/// by side.
extern HIDDEN _Atomic uintptr_t python_code_kinds[1 << CODE_KIND_BITS];

enum code_kind python_code_classify(const void *code);
/// Before a code object is freed.
void python_code_forget(const void *code);
/// For when the interpreter starts, since the code of an earlier one may have gone without being freed.
void python_code_forget_all(void);

static INLINE size_t python_code_place(const void *code)
{
	return (uintptr_t)code * 0x9e3779b97f4a7c15u >> (64 - CODE_KIND_BITS);
}

/// False if python_code_classify() must be asked.
static INLINE bool python_code_kind(const void *code, enum code_kind *out)
{
	size_t place = python_code_place(code);
	uintptr_t kind =
		atomic_load_explicit(&python_code_kinds[place], memory_order_relaxed) ^ (uintptr_t)code;
	if (unlikely(kind > CODE_KIND_MASK))
		kind = atomic_load_explicit(&python_code_kinds[place ^ 1], memory_order_relaxed) ^
		       (uintptr_t)code;
	*out = (enum code_kind)(kind & CODE_KIND_MASK);
	return kind <= CODE_KIND_MASK;
}
