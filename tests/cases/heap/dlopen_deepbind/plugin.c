/* A plug-in that trades blocks and defines owner, a name that the program exports too. */
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))

const char *owner(void)
{
	return "plug-in";
}

const char *plugin_binding(void)
{
	return owner();
}

NOINLINE static void *site_plugin(void)
{
	return malloc(90);
}

void *plugin_trade(void *block)
{
	free(block);
	return site_plugin();
}
