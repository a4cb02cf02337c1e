// An allocator with names of its own. It hands out parts of one static arena.
#include <string.h>

#define NOINLINE __attribute__((noinline))

static _Alignas(64) char arena[1 << 20];
static size_t used;

NOINLINE void *pool_malloc(size_t size)
{
	void *block = arena + used;
	used += (size + 64) / 64 * 64;
	return block;
}

NOINLINE void pool_free(void *block)
{
	__asm__ volatile("" : : "r"(block));
}

NOINLINE void *pool_calloc(size_t count, size_t size)
{
	return memset(pool_malloc(count * size), 0, count * size);
}

NOINLINE void *pool_realloc(void *block, size_t size)
{
	void *moved = memmove(pool_malloc(size), block, size);
	pool_free(block);
	return moved;
}

NOINLINE int pool_posix_memalign(void **out, size_t alignment, size_t size)
{
	*out = pool_malloc(size);
	return alignment > 64;
}

static void *volatile kept;

NOINLINE void use_pool(void)
{
	pool_free(pool_malloc(1));
	kept = pool_realloc(pool_calloc(2, 10), 300);
	void *aligned;
	pool_posix_memalign(&aligned, 64, 4000);
	pool_free(aligned);
}
