/// What a program calls when it is not being recorded. The agent overrides all three.
#include "compat/malt/library/malt.h"

#define EXPORT __attribute__((visibility("default")))

EXPORT void maltEnable(void)
{
}

EXPORT void maltDisable(void)
{
}

EXPORT int maltInitStatus(void)
{
	return 0;
}
