/// Lets the collector work under `ulimit -v` and `ulimit -d`.
#include "record/memory_limit.h"

#include "account/own_peaks.h"
#include "account/stack_limit.h"
#include "base/units.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

enum {
	/// With the second copies that merging stacks needs.
	RESERVED_BYTES_PER_STACK = sizeof(struct site_account) + sizeof(double) + 1 +
				   sizeof(struct trie_node) * NODES_PER_STACK * 2,
	/// What is added to that once a run has a second process, a context or a mark.
	OWN_PEAK_BYTES_PER_STACK = 2 * (sizeof(struct site_shares) + sizeof(struct amount)),
	/// By default, stacks take one part in this many. The rest is for live blocks, rings and names.
	SHARE = 8,
	FEWEST_STACKS = 1 << 12,
	THREAD_STACK_BYTES = 2 << 20,
};

static const int resources[] = { RLIMIT_AS, RLIMIT_DATA };

static rlim_t hard_limit_bytes(void)
{
	rlim_t least = RLIM_INFINITY;
	struct rlimit limit;
	for (size_t i = 0; i < LENGTH(resources); i++)
		if (getrlimit(resources[i], &limit) == 0)
			least = LESSER(least, limit.rlim_max);
	return least;
}

bool memory_limit_is_hard(void)
{
	return hard_limit_bytes() != RLIM_INFINITY;
}

/// Each would reserve 64 MiB for an arena of its own, and as much for its stack as `ulimit -s` allows.
static void shrink_threads(void)
{
	mallopt(M_ARENA_MAX, 1);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
}

struct error *memory_limit_adapt(struct recording_options *options)
{
	struct rlimit limit;
	for (size_t i = 0; i < LENGTH(resources); i++)
		if (getrlimit(resources[i], &limit) == 0)
			setrlimit(resources[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	if (!memory_limit_is_hard())
		return NULL;
	shrink_threads();
	uint64_t limit_bytes = hard_limit_bytes(),
		 fitting = limit_bytes / (RESERVED_BYTES_PER_STACK + OWN_PEAK_BYTES_PER_STACK);
	if (options->max_stacks > limit_bytes / RESERVED_BYTES_PER_STACK)
		return error_new(
			"--max-stacks would reserve %s, which the limit of %s (ulimit -v or -d) forbids",
			format_size(options->max_stacks * RESERVED_BYTES_PER_STACK).text,
			format_size(limit_bytes).text);
	// If a run then reaches the lower number, its summary says that stacks were merged.
	options->max_stacks = LESSER(options->max_stacks, fitting);
	if (!options->max_stacks && fitting / SHARE < DEFAULT_MAX_STACKS)
		options->max_stacks = GREATER(fitting / SHARE, (uint64_t)FEWEST_STACKS);
	return NULL;
}
