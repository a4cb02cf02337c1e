/// Clears new heap blocks under --leaks. An allocator hands out memory with its last owner's pointers still
/// in it, and soon reuses the addresses that they point to. They would keep lost blocks reachable.
#include "agent/core/real.h"
#include "agent/leaks/leaks.h"

enum {
	/// Beyond this the cost would show, and most such blocks are fresh from the kernel.
	MAX_WIPED_BYTES = 64 << 10
};

static struct real_functions next;
static size_t (*usable_size)(void *block);

/// Writes only what is not zero, so untouched pages stay untouched.
static void *wipe(void *block, size_t from, size_t to)
{
	uint64_t *words = block;
	to = to > from + MAX_WIPED_BYTES ? from + MAX_WIPED_BYTES : to;
	for (size_t i = (from + 7) / 8; block && i < to / 8; i++)
		if (words[i])
			words[i] = 0;
	return block;
}

static void *zero_fill_malloc(size_t size)
{
	return wipe(next.malloc(size), 0, size);
}

static void *zero_fill_realloc(void *block, size_t size)
{
	size_t kept = block ? usable_size(block) : 0;
	return wipe(next.realloc(block, size), kept, size);
}

static void *zero_fill_aligned_alloc(size_t alignment, size_t size)
{
	return wipe(next.aligned_alloc(alignment, size), 0, size);
}

static void *zero_fill_memalign(size_t alignment, size_t size)
{
	return wipe(next.memalign(alignment, size), 0, size);
}

static int zero_fill_posix_memalign(void **out, size_t alignment, size_t size)
{
	int error = next.posix_memalign(out, alignment, size);
	if (!error)
		wipe(*out, 0, size);
	return error;
}

void zero_fill_start(void)
{
	// Another allocator may have been told to fill new blocks with a pattern of its own.
	if (next.malloc || !object_is_named(real.allocator, "libc.so"))
		return;
	usable_size = definition_address(object_find(real.allocator, "malloc_usable_size"));
	next = real;
	atomic_thread_fence(memory_order_release);
	real.malloc = zero_fill_malloc;
	real.realloc = zero_fill_realloc;
	real.aligned_alloc = zero_fill_aligned_alloc;
	real.memalign = zero_fill_memalign;
	real.posix_memalign = zero_fill_posix_memalign;
}
