/// The entry points of the allocators that are known by name. The agent makes its hooks for shared libraries
/// from these lists, and the collector its catalogue of functions to patch.
///
/// Each list calls `X(prefix, name, shape)`, where `shape` initialises a `struct call_shape`.
#pragma once

#include "wire/patch.h"
#include "wire/record.h"

// The numbers are positions of arguments. In a product, the size follows the count.
// clang-format off
#define ALLOCATES(size, entry) { CALL_ALLOCATES, 0, size, NO_ARGUMENT, ENTRY_##entry }
#define ALLOCATES_PRODUCT(count, entry) { CALL_ALLOCATES, 0, (count) + 1, count, ENTRY_##entry }
#define ALLOCATES_STRING(buffer, entry) { CALL_ALLOCATES_STRING, buffer, 0, NO_ARGUMENT, ENTRY_##entry }
#define ALLOCATES_INTO(entry) { CALL_ALLOCATES_INTO, 0, 2, NO_ARGUMENT, ENTRY_##entry }
#define RESIZES(block, size, entry) { CALL_RESIZES, block, size, NO_ARGUMENT, ENTRY_##entry }
#define RESIZES_PRODUCT(block, entry) { CALL_RESIZES, block, (block) + 2, (block) + 1, ENTRY_##entry }
#define RESIZES_PRODUCT_OF_SIX(block, entry) { CALL_RESIZES, block, (block) + 2, (block) + 1, ENTRY_##entry, true }
#define RESIZES_IN_PLACE(entry) { CALL_RESIZES_IN_PLACE, 0, 1, NO_ARGUMENT, ENTRY_##entry }
#define FREES { CALL_FREES, 0, 0, NO_ARGUMENT, 0 }

/// What every allocator has, after its prefix.
#define STANDARD_FUNCTIONS(X, p) \
	X(p, malloc, ALLOCATES(0, MALLOC)) X(p, free, FREES) X(p, calloc, ALLOCATES_PRODUCT(0, CALLOC)) \
	X(p, realloc, RESIZES(0, 1, REALLOC)) X(p, reallocarray, RESIZES_PRODUCT(0, REALLOCARRAY)) \
	X(p, posix_memalign, ALLOCATES_INTO(POSIX_MEMALIGN)) \
	X(p, aligned_alloc, ALLOCATES(1, ALIGNED_ALLOC)) X(p, memalign, ALLOCATES(1, MEMALIGN)) \
	X(p, valloc, ALLOCATES(0, VALLOC)) X(p, pvalloc, ALLOCATES(0, PVALLOC))

/// C23's sized frees, and an old name of free().
#define OTHER_FREE_FUNCTIONS(X, p) X(p, free_sized, FREES) X(p, free_aligned_sized, FREES) X(p, cfree, FREES)

/// Those that end in `_with_usize` are additions of Redis.
#define JEMALLOC_FUNCTIONS(X, p) \
	OTHER_FREE_FUNCTIONS(X, p) \
	X(p, mallocx, ALLOCATES(0, MALLOCX)) X(p, rallocx, RESIZES(0, 1, RALLOCX)) \
	X(p, xallocx, RESIZES_IN_PLACE(XALLOCX)) X(p, dallocx, FREES) X(p, sdallocx, FREES) \
	X(p, malloc_with_usize, ALLOCATES(0, MALLOC)) X(p, calloc_with_usize, ALLOCATES_PRODUCT(0, CALLOC)) \
	X(p, realloc_with_usize, RESIZES(0, 1, REALLOC)) X(p, free_with_usize, FREES)

/// The functions of Redis in front of its jemalloc, whose entry points link-time optimisation inlines into them.
#define REDIS_FUNCTIONS(X, p) \
	X(p, zmalloc, ALLOCATES(0, MALLOC)) X(p, zmalloc_usable, ALLOCATES(0, MALLOC)) \
	X(p, ztrymalloc, ALLOCATES(0, MALLOC)) X(p, ztrymalloc_usable, ALLOCATES(0, MALLOC)) \
	X(p, je_calloc_internal, ALLOCATES_PRODUCT(0, CALLOC)) \
	X(p, ztryrealloc_usable_internal, RESIZES(0, 1, REALLOC)) X(p, zrealloc_with_flags, RESIZES(0, 1, REALLOC)) \
	X(p, zfree, FREES) X(p, zfree_usable, FREES)

#define TCMALLOC_OPERATORS(X, p, new_name, delete_name, entry) \
	X(p, new_name, ALLOCATES(0, entry)) X(p, new_name##_nothrow, ALLOCATES(0, entry)) \
	X(p, new_name##_aligned, ALLOCATES(0, entry)) X(p, new_name##_aligned_nothrow, ALLOCATES(0, entry)) \
	X(p, delete_name, FREES) X(p, delete_name##_nothrow, FREES) X(p, delete_name##_sized, FREES) \
	X(p, delete_name##_aligned, FREES) X(p, delete_name##_aligned_nothrow, FREES) \
	X(p, delete_name##_sized_aligned, FREES)

#define TCMALLOC_FUNCTIONS(X, p) \
	OTHER_FREE_FUNCTIONS(X, p) X(p, malloc_skip_new_handler, ALLOCATES(0, TCMALLOC)) \
	TCMALLOC_OPERATORS(X, p, new, delete, NEW) TCMALLOC_OPERATORS(X, p, newarray, deletearray, NEW_ARRAY)

/// mimalloc has these plain, and again after `heap_` with a heap in front of the arguments. `n` is the
/// number of such extra arguments.
#define MIMALLOC_HEAP_FORMS(X, p, heap, n) \
	X(p, heap##zalloc, ALLOCATES(n, MIMALLOC)) X(p, heap##mallocn, ALLOCATES_PRODUCT(n, MIMALLOC)) \
	X(p, heap##malloc_small, ALLOCATES(n, MIMALLOC)) X(p, heap##zalloc_small, ALLOCATES(n, MIMALLOC)) \
	X(p, heap##malloc_aligned, ALLOCATES(n, MIMALLOC)) X(p, heap##malloc_aligned_at, ALLOCATES(n, MIMALLOC)) \
	X(p, heap##zalloc_aligned, ALLOCATES(n, MIMALLOC)) X(p, heap##zalloc_aligned_at, ALLOCATES(n, MIMALLOC)) \
	X(p, heap##calloc_aligned, ALLOCATES_PRODUCT(n, MIMALLOC)) \
	X(p, heap##calloc_aligned_at, ALLOCATES_PRODUCT(n, MIMALLOC)) \
	X(p, heap##strdup, ALLOCATES_STRING(n, MIMALLOC)) X(p, heap##strndup, ALLOCATES_STRING(n, MIMALLOC)) \
	X(p, heap##realpath, ALLOCATES_STRING((n) + 1, MIMALLOC)) \
	X(p, heap##reallocf, RESIZES(n, (n) + 1, MIMALLOC)) X(p, heap##rezalloc, RESIZES(n, (n) + 1, MIMALLOC)) \
	X(p, heap##realloc_aligned, RESIZES(n, (n) + 1, MIMALLOC)) \
	X(p, heap##realloc_aligned_at, RESIZES(n, (n) + 1, MIMALLOC)) \
	X(p, heap##rezalloc_aligned, RESIZES(n, (n) + 1, MIMALLOC)) \
	X(p, heap##rezalloc_aligned_at, RESIZES(n, (n) + 1, MIMALLOC)) \
	X(p, heap##reallocn, RESIZES_PRODUCT(n, MIMALLOC)) X(p, heap##recalloc, RESIZES_PRODUCT(n, MIMALLOC)) \
	X(p, heap##recalloc_aligned, RESIZES_PRODUCT(n, MIMALLOC))

/// These are there after `heap_` and after `theap_`.
#define MIMALLOC_HEAP_BASICS(X, p, heap) \
	X(p, heap##malloc, ALLOCATES(1, MIMALLOC)) X(p, heap##calloc, ALLOCATES_PRODUCT(1, MIMALLOC)) \
	X(p, heap##realloc, RESIZES(1, 2, MIMALLOC)) \
	X(p, heap##alloc_new, ALLOCATES(1, NEW)) X(p, heap##alloc_new_n, ALLOCATES_PRODUCT(1, NEW))

#define MIMALLOC_FUNCTIONS(X, p) \
	MIMALLOC_HEAP_FORMS(X, p, , 0) MIMALLOC_HEAP_FORMS(X, p, heap_, 1) \
	MIMALLOC_HEAP_BASICS(X, p, heap_) MIMALLOC_HEAP_BASICS(X, p, theap_) \
	X(p, recalloc_aligned_at, RESIZES_PRODUCT(0, MIMALLOC)) \
	X(p, heap_recalloc_aligned_at, RESIZES_PRODUCT_OF_SIX(1, MIMALLOC)) \
	X(p, aligned_recalloc, RESIZES_PRODUCT(0, MIMALLOC)) X(p, aligned_offset_recalloc, RESIZES_PRODUCT(0, MIMALLOC)) \
	X(p, theap_zalloc, ALLOCATES(1, MIMALLOC)) X(p, theap_rezalloc, RESIZES(1, 2, MIMALLOC)) \
	X(p, theap_malloc_small, ALLOCATES(1, MIMALLOC)) X(p, theap_zalloc_small, ALLOCATES(1, MIMALLOC)) \
	X(p, theap_malloc_aligned, ALLOCATES(1, MIMALLOC)) X(p, theap_zalloc_aligned, ALLOCATES(1, MIMALLOC)) \
	X(p, theap_alloc_new_nothrow, ALLOCATES(1, NEW)) \
	X(p, umalloc, ALLOCATES(0, MIMALLOC)) X(p, ucalloc, ALLOCATES_PRODUCT(0, MIMALLOC)) \
	X(p, umalloc_small, ALLOCATES(0, MIMALLOC)) X(p, uzalloc_small, ALLOCATES(0, MIMALLOC)) \
	X(p, umalloc_aligned, ALLOCATES(0, MIMALLOC)) X(p, uzalloc_aligned, ALLOCATES(0, MIMALLOC)) \
	X(p, urealloc, RESIZES(0, 1, MIMALLOC)) X(p, ufree, FREES) X(p, mbsdup, ALLOCATES_STRING(0, MIMALLOC)) \
	X(p, new, ALLOCATES(0, NEW)) X(p, new_nothrow, ALLOCATES(0, NEW)) X(p, new_n, ALLOCATES_PRODUCT(0, NEW)) \
	X(p, new_aligned, ALLOCATES(0, NEW)) X(p, new_aligned_nothrow, ALLOCATES(0, NEW)) \
	X(p, new_realloc, RESIZES(0, 1, MIMALLOC)) X(p, new_reallocn, RESIZES_PRODUCT(0, MIMALLOC)) \
	X(p, cfree, FREES) X(p, free_size, FREES) X(p, free_aligned, FREES) X(p, free_size_aligned, FREES) \
	X(p, free_small, FREES) X(p, free_small_nonnull, FREES) \
	X(p, free_small_local, FREES) X(p, free_small_local_nonnull, FREES)

/// Functions of libc that mimalloc replaces, under further names for the code of its own.
#define MIMALLOC_ALIASES(X, p) \
	X(p, strdup, ALLOCATES_STRING(0, MIMALLOC)) X(p, strndup, ALLOCATES_STRING(0, MIMALLOC)) \
	X(p, realpath, ALLOCATES_STRING(1, MIMALLOC)) X(p, reallocf, RESIZES(0, 1, MIMALLOC)) X(p, vfree, FREES)
// clang-format on
