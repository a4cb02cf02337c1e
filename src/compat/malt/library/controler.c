/// libmalt-controler: empty versions of MALT's calls, which the agent overrides in a recording.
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

EXPORT void malt_enable(void)
{
}

EXPORT void malt_disable(void)
{
}

EXPORT int malt_init_status(void)
{
	return 0;
}
