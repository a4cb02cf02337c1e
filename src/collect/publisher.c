#include "collect/publisher.h"

#include "base/memory.h"
#include "collect/accounts/statement.h"
#include "collect/state.h"

enum {
	DUTY = 10, ///< It takes no more than one part in this many of a processor.
	MIN_REST_US = 30 * 1000, ///< So that checkpoints and requests find the scribe idle.
};

struct edition {
	struct collector *collector;
	struct profile *profile;
	uint64_t cost_ns;
};

static void rest(void *argument)
{
	SCOPED(memory) struct edition *edition = argument;
	struct collector *collector = edition->collector;
	collector->publisher.rests_until_us =
		collector->books->calendar.now_us + MIN_REST_US + edition->cost_ns / NS_PER_US * (DUTY - 1);
}

static void publish(void *argument)
{
	struct edition *edition = argument;
	const struct collector_options *options = edition->collector->options;
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	options->publish(TAKE(edition->profile), options->context);
	edition->cost_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	collector_post(edition->collector, rest, edition);
}

void publisher_tend(struct collector *collector)
{
	struct publisher *publisher = &collector->publisher;
	uint64_t now_us = collector->books->calendar.now_us;
	uint64_t period = now_us * NS_PER_US / collector->options->publish_period_ns;
	if (period == publisher->last_period || now_us < publisher->rests_until_us ||
	    !worker_is_idle(collector->scribe) || !worker_is_idle(collector->monitor))
		return;
	job_queue_run(&collector->inbox); // With the monitor's results in, every module's file is held.
	*publisher = (struct publisher){ period, UINT64_MAX };
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct edition *edition = NEW(struct edition);
	*edition = (struct edition){ collector, statement_draw(collector, false) };
	edition->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	worker_post(collector->scribe, publish, edition);
}
