/// Hands the recording so far to the options' `publish` once in each period, as --pprof-dir needs.
#include "base/memory.h"
#include "collect/core/state.h"

enum {
	DUTY = 10, ///< It takes no more than one part in this many of a processor.
	MIN_REST_US = 30 * 1000, ///< So that checkpoints and requests find the writer thread idle.
};

struct publisher {
	struct collector *collector;
	uint64_t last_period; ///< The number of the period in which it last began.
	uint64_t rests_until_us; ///< UINT64_MAX while a profile is under way.
	struct profile *profile; ///< The one that is under way.
	uint64_t cost_ns; ///< What that has cost so far.
};

static bool is_wanted(const struct collector_options *options)
{
	return options->publish_period_ns;
}

static struct error *start(void *state, struct collector *collector)
{
	((struct publisher *)state)->collector = collector;
	return NULL;
}

static void rest(void *state)
{
	struct publisher *self = state;
	self->rests_until_us = self->collector->accounts->clock.now_us + MIN_REST_US +
			       self->cost_ns / NS_PER_US * (DUTY - 1);
}

/// On the writer thread.
static void publish(void *state)
{
	struct publisher *self = state;
	const struct collector_options *options = self->collector->options;
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	options->publish(TAKE(self->profile), options->context);
	self->cost_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	collector_post(self->collector, rest, self);
}

static void publish_if_due(void *state)
{
	struct publisher *self = state;
	struct collector *collector = self->collector;
	uint64_t now_us = collector->accounts->clock.now_us;
	uint64_t period = now_us * NS_PER_US / collector->options->publish_period_ns;
	if (period == self->last_period || now_us < self->rests_until_us)
		return;
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	*self = (struct publisher){ collector, period, UINT64_MAX, collector_profile(collector, false) };
	self->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	worker_post(collector->writer_thread, publish, self);
}

const struct feature publisher_feature = {
	.state_bytes = sizeof(struct publisher),
	.is_wanted = is_wanted,
	.start = start,
	.writer_idle = publish_if_due,
};
