/* A library whose destructor frees and allocates. */
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))

static void *volatile kept;

static void *adopted;

NOINLINE static void site_library(void)
{
	for (int i = 0; i < 29; i++)
		free(malloc(300));
	kept = malloc(300);
}

__attribute__((destructor)) NOINLINE static void library_fini(void)
{
	free(adopted);
	site_library();
}

void library_adopt(void *block)
{
	adopted = block;
}
