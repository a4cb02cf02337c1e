/// Lets features post jobs to the collector, and get the profile so far.
#include "collect/core/state.h"

#include "account/profile_builder.h"

void collector_post(struct collector *collector, job_function *run, void *argument)
{
	job_queue_post(&collector->inbox, run, argument);
	control_ring_doorbell(collector->control);
}

struct profile *collector_profile(struct collector *collector, bool is_final)
{
	struct profile *profile = profile_build(collector->accounts, is_final);
	profile->run.waited_ns = collector->control->waited_ns;
	FEATURES_CALL(collector, save, profile);
	profile_order_processes(profile);
	return profile;
}
