/* A library whose constructor allocates. */
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))

static void *volatile kept;

static void *table;

NOINLINE static void site_library(void)
{
	for (int i = 0; i < 29; i++)
		free(malloc(200));
	kept = malloc(200);
}

NOINLINE static void site_table(void)
{
	table = malloc(5000);
}

__attribute__((constructor)) NOINLINE static void library_init(void)
{
	site_library();
	site_table();
}

void release_library_table(void)
{
	free(table);
}
