/* Built twice: equal code offsets, but SITE and SIZE change the name and the unwind rules. */
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noipa))

static void *volatile kept;

NOINLINE static void SITE(void)
{
	char locals[SIZE];
	memset(locals, 0, sizeof locals);
	for (int i = 0; i < 19; i++)
		free(malloc(SIZE));
	kept = malloc(SIZE);
}

void plugin_run(void)
{
	SITE();
}
