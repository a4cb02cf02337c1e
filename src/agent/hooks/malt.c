/// MALT's interface for programs. libmalt-controler, ours or MALT's own, has empty versions for these to
/// override. Unlike our pauses, they do not nest.
#include "agent/core/agent.h"

#include <heaptally.h>

void maltEnable(void);
void maltDisable(void);
int maltInitStatus(void);

EXPORT void maltEnable(void)
{
	heaptally_resume_thread();
}

EXPORT void maltDisable(void)
{
	heaptally_resume_thread();
	heaptally_pause_thread();
}

EXPORT int maltInitStatus(void)
{
	return agent_is_recording();
}

// Newer versions of MALT have these names.
EXPORT void malt_enable(void) __attribute__((alias("maltEnable")));
EXPORT void malt_disable(void) __attribute__((alias("maltDisable")));
EXPORT int malt_init_status(void) __attribute__((alias("maltInitStatus")));
