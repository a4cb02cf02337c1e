/// libmalt-controler: empty versions of MALT's three calls, which the agent overrides in a recording.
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
