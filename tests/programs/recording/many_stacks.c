/// 8,192 small stacks, each used twice, around one large block.
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile kept;

NOINLINE static void branch(unsigned path, int depth);

NOINLINE static void left(unsigned path, int depth)
{
	branch(path, depth);
}

NOINLINE static void right(unsigned path, int depth)
{
	kept = NULL;
	branch(path, depth);
}

NOINLINE static void branch(unsigned path, int depth)
{
	if (depth) {
		(path & 1 ? left : right)(path >> 1, depth - 1);
		return;
	}
	free(malloc(40));
	kept = malloc(24);
}

NOINLINE static void *site_large(void)
{
	return malloc(1 << 20);
}

int main(void)
{
	void *large = site_large();
	for (unsigned path = 0; path < 2 << 13; path++)
		branch(path, 13);
	free(large);
}
