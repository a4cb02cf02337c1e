#include "collect/publisher.h"

#include "account/profile_builder.h"
#include "base/memory.h"
#include "collect/state.h"

enum {
	DUTY = 10, ///< It takes no more than one part in this many of a processor.
	MIN_REST_US = 30 * 1000, ///< So that checkpoints and requests find the scribe idle.
};

struct publish_job {
	struct collector *collector;
	struct profile *profile;
	uint64_t cost_ns;
};

static void rest(void *argument)
{
	SCOPED(memory) struct publish_job *job = argument;
	struct collector *collector = job->collector;
	collector->publisher.rests_until_us =
		collector->accounts->clock.now_us + MIN_REST_US + job->cost_ns / NS_PER_US * (DUTY - 1);
}

static void publish(void *argument)
{
	struct publish_job *job = argument;
	const struct collector_options *options = job->collector->options;
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	options->publish(TAKE(job->profile), options->context);
	job->cost_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	collector_post(job->collector, rest, job);
}

void publisher_poll(struct collector *collector)
{
	struct publisher *publisher = &collector->publisher;
	uint64_t now_us = collector->accounts->clock.now_us;
	uint64_t period = now_us * NS_PER_US / collector->options->publish_period_ns;
	if (period == publisher->last_period || now_us < publisher->rests_until_us ||
	    !worker_is_idle(collector->writer_thread) || !worker_is_idle(collector->io_worker))
		return;
	job_queue_run(&collector->inbox); // With the monitor's results in, every module's file is held.
	*publisher = (struct publisher){ period, UINT64_MAX };
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct publish_job *job = NEW(struct publish_job);
	*job = (struct publish_job){ collector, collector_profile(collector, false) };
	job->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	worker_post(collector->writer_thread, publish, job);
}
