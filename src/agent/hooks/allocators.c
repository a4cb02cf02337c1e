/// Entry points that only some allocators have: C23's sized frees, and those of jemalloc, tcmalloc
/// and mimalloc. They are hooked where they exist, and nowhere else.
#include "agent/hooks/heap.h"
#include "agent/hooks/hooks.h"
#include "agent/real.h"
#include "agent/redirect.h"

#include <string.h>

// Each list gives a function's name, entry point, parameters, arguments and size. Other values than
// sizes and blocks are only passed on, so all are plain words here.
// clang-format off
#define SIZE (size_t size), (size), size
#define SIZE_1 (size_t size, size_t a), (size, a), size
#define SIZE_2 (size_t size, size_t a, size_t b), (size, a, b), size
#define AFTER_1 (size_t a, size_t size), (a, size), size
#define PRODUCT (size_t count, size_t size), (count, size), heap_product(count, size)
#define PRODUCT_1 (size_t count, size_t size, size_t a), (count, size, a), heap_product(count, size)
#define BLOCK (void *block), (block)
#define BLOCK_1 (void *block, size_t a), (block, a)
#define BLOCK_2 (void *block, size_t a, size_t b), (block, a, b)
#define BLOCK_SIZE (void *block, size_t size), (block, size), size
#define BLOCK_SIZE_1 (void *block, size_t size, size_t a), (block, size, a), size
#define BLOCK_PRODUCT (void *block, size_t count, size_t size), (block, count, size), heap_product(count, size)

#define ALLOCATING(X) \
	X(mallocx, MALLOCX, SIZE_1) \
	X(tc_malloc, TCMALLOC, SIZE) X(tc_malloc_skip_new_handler, TCMALLOC, SIZE) X(tc_calloc, TCMALLOC, PRODUCT) \
	X(tc_memalign, TCMALLOC, AFTER_1) X(tc_valloc, TCMALLOC, SIZE) X(tc_pvalloc, TCMALLOC, SIZE) \
	X(mi_malloc, MIMALLOC, SIZE) X(mi_zalloc, MIMALLOC, SIZE) X(mi_calloc, MIMALLOC, PRODUCT) \
	X(mi_mallocn, MIMALLOC, PRODUCT) X(mi_malloc_small, MIMALLOC, SIZE) X(mi_zalloc_small, MIMALLOC, SIZE) \
	X(mi_malloc_aligned, MIMALLOC, SIZE_1) X(mi_zalloc_aligned, MIMALLOC, SIZE_1) \
	X(mi_malloc_aligned_at, MIMALLOC, SIZE_2) X(mi_calloc_aligned, MIMALLOC, PRODUCT_1) \
	X(mi_memalign, MIMALLOC, AFTER_1) X(mi_aligned_alloc, MIMALLOC, AFTER_1) X(mi_valloc, MIMALLOC, SIZE) \
	X(mi_new_nothrow, MIMALLOC, SIZE) X(mi_new_aligned_nothrow, MIMALLOC, SIZE_1) \
	X(mi_heap_malloc, MIMALLOC, AFTER_1) X(mi_heap_zalloc, MIMALLOC, AFTER_1)

#define RESIZING(X) \
	X(rallocx, RALLOCX, BLOCK_SIZE_1) X(tc_realloc, TCMALLOC, BLOCK_SIZE) \
	X(mi_realloc, MIMALLOC, BLOCK_SIZE) X(mi_rezalloc, MIMALLOC, BLOCK_SIZE) \
	X(mi_reallocn, MIMALLOC, BLOCK_PRODUCT) X(mi_recalloc, MIMALLOC, BLOCK_PRODUCT) \
	X(mi_realloc_aligned, MIMALLOC, BLOCK_SIZE_1)

#define FREEING(X) \
	X(free_sized, , BLOCK_1) X(free_aligned_sized, , BLOCK_2) X(cfree, , BLOCK) \
	X(dallocx, , BLOCK_1) X(sdallocx, , BLOCK_2) \
	X(tc_free, , BLOCK) X(tc_free_sized, , BLOCK_1) X(tc_cfree, , BLOCK) \
	X(mi_free, , BLOCK) X(mi_free_size, , BLOCK_1) X(mi_free_aligned, , BLOCK_1) X(mi_free_size_aligned, , BLOCK_2)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ALLOCATE(name, entry, parameters, ...) \
	static void *(*real_##name) parameters; \
	HOOK_ALLOCATE(static, hook_##name, real_##name, entry, parameters, __VA_ARGS__)
#define RESIZE(name, entry, parameters, ...) \
	static void *(*real_##name) parameters; \
	HOOK_RESIZE(static, hook_##name, real_##name, entry, parameters, __VA_ARGS__)
#define FREE(name, parameters, arguments) \
	static void (*real_##name) parameters; \
	HOOK_FREE(static, hook_##name, real_##name, parameters, arguments)
// NOLINTEND(bugprone-macro-parentheses)

#define X(name, entry, shape) ALLOCATE(name, ENTRY_##entry, shape)
ALLOCATING(X)
#undef X
#define X(name, entry, shape) RESIZE(name, ENTRY_##entry, shape)
RESIZING(X)
#undef X
#define X(name, entry, shape) FREE(name, shape)
FREEING(X)
#undef X

static int (*real_tc_posix_memalign)(void **, size_t, size_t), (*real_mi_posix_memalign)(void **, size_t, size_t);
HOOK_ALLOCATE_INTO(static, hook_tc_posix_memalign, real_tc_posix_memalign, ENTRY_TCMALLOC)
HOOK_ALLOCATE_INTO(static, hook_mi_posix_memalign, real_mi_posix_memalign, ENTRY_MIMALLOC)

static size_t (*real_xallocx)(void *, size_t, size_t, int);
// clang-format on

/// Resizes in place, and gives the size that the block has afterwards.
static size_t hook_xallocx(void *block, size_t size, size_t extra, int flags)
{
	struct resizing resizing = heap_resize_begin(block);
	size_t granted = real_xallocx(block, size, extra, flags);
	heap_resize_end(resizing, granted >= size ? block : NULL,
			granted - size > extra ? size + extra : granted, ENTRY_XALLOCX, CALLER());
	return granted;
}

// clang-format off
#define X(name, ...) REDIRECTION(#name, hook_##name, real_##name),
static const struct redirection rows[] = {
	ALLOCATING(X) RESIZING(X) FREEING(X) X(tc_posix_memalign) X(mi_posix_memalign) X(xallocx)
};
#undef X
// clang-format on

void allocator_hooks_start(void)
{
	redirect(real.allocator, rows, LENGTH(rows));
}
