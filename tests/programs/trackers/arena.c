// An arena that takes its space from malloc, and tells heaptally of its objects.
#include <heaptally.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum {
	ARENA_BYTES = 100000
};

static char *arena, *next;

NOINLINE static void arena_open(void)
{
	next = arena = malloc(ARENA_BYTES);
	heaptally_pool_add(arena, ARENA_BYTES);
}

NOINLINE static void *arena_take(size_t size)
{
	heaptally_pool_alloc(next, size);
	next += size;
	return next - size;
}

NOINLINE static void scratch(void)
{
	for (int i = 0; i < 100; i++)
		arena_take(1000);
	heaptally_mark("full");
	heaptally_pool_reset(next = arena, ARENA_BYTES);
}

NOINLINE static void nodes(void)
{
	arena_take(30);
	heaptally_pool_free(arena_take(7));
}

int main(void)
{
	arena_open();
	char *neighbour = malloc(5);
	scratch();
	nodes();
	heaptally_mark("used");
	heaptally_pool_remove(arena, ARENA_BYTES);
	free(arena);
	heaptally_mark("closed");
	free(neighbour);
	return 0;
}
