/// Blocks far below, near and across the distance between samples.
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile kept;

NOINLINE static void site_small(void)
{
	free(malloc(48));
}

NOINLINE static void site_medium(void)
{
	kept = malloc(100000);
}

NOINLINE static void site_resized(void)
{
	void *block = NULL;
	for (size_t size = 1000; size <= 20000; size += 1000)
		kept = block = realloc(block, size);
	free(block);
}

int main(void)
{
	for (int i = 0; i < 500000; i++) {
		site_small();
		if (i % 1250 == 0)
			site_medium();
		if (i % 5000 == 0)
			site_resized();
	}
}
