/// Computes the metrics of --access, which tell how blocks were read and written.
#include "query/usage.h"

#include "base/clock.h"
#include "base/memory.h"

static int compare_sites(const void *a, const void *b)
{
	return COMPARE(((const struct usage *)a)->site, ((const struct usage *)b)->site);
}

static struct usage usage_of(const struct profile *profile, uint32_t site)
{
	struct usage none = { site };
	const struct usage *found = profile->usages.count
					    ? bsearch(&none, profile->usages.items, profile->usages.count,
						      sizeof none, compare_sites)
					    : NULL;
	return found ? *found : none;
}

struct usage *usage_of_groups(const struct query *query, enum grouping grouping)
{
	struct usage *sums = NEW_ARRAY(struct usage, group_count(query, grouping));
	ARRAY_EACH(site, &query->sites) {
		struct usage usage = usage_of(query->profile, *site);
		if (usage.watched.count)
			usage_add(&sums[group_of(query, grouping, *site)], &usage);
	}
	return sums;
}

uint64_t usage_mean_idle_ns(const struct usage *usage)
{
	uint64_t used_count = usage->watched.count - LESSER(usage->untouched.count, usage->watched.count);
	return used_count ? usage->idle_us / used_count * NS_PER_US : 0;
}

/// How many bytes were being held after their last use, on average over the run.
static uint64_t usage_idle_bytes(const struct profile *profile, const struct usage *usage)
{
	return (uint64_t)((__uint128_t)usage->idle_byte_ms * NS_PER_MS /
			  GREATER(profile->run.duration_ns, 1));
}

static struct amount measure_read(const struct query *query, uint32_t site)
{
	struct usage usage = usage_of(query->profile, site);
	return (struct amount){ usage.watched.count, usage.read_bytes };
}

static struct amount measure_written(const struct query *query, uint32_t site)
{
	struct usage usage = usage_of(query->profile, site);
	return (struct amount){ usage.watched.count, usage.written_bytes };
}

static struct amount measure_unread(const struct query *query, uint32_t site)
{
	return usage_of(query->profile, site).unread;
}

static struct amount measure_idle(const struct query *query, uint32_t site)
{
	struct usage usage = usage_of(query->profile, site);
	return (struct amount){ usage.watched.count, usage_idle_bytes(query->profile, &usage) };
}

static struct error *check_watched(const struct query *query)
{
	if (!query->profile->usages.count || query->resource != RESOURCE_HEAP)
		return error_new(
			"the metric '%s' needs the heap of a rebuilt program, recorded with --access",
			query->metric->name);
	return query->window.given ? error_new("the metric '%s' is for the whole run", query->metric->name)
				   : NULL;
}

const struct metric metric_read = {
	.name = "read",
	.summary = "bytes read from blocks; needs --access",
	.heading = "Whose blocks were read most",
	.check = check_watched,
	.measure = measure_read,
};

const struct metric metric_written = {
	.name = "written",
	.summary = "bytes written to blocks; needs --access",
	.heading = "Whose blocks were written most",
	.check = check_watched,
	.measure = measure_written,
};

const struct metric metric_unread = {
	.name = "unread",
	.summary = "the size of blocks that were written and never read; needs --access",
	.heading = "Whose blocks were never read",
	.check = check_watched,
	.measure = measure_unread,
};

const struct metric metric_idle = {
	.name = "idle",
	.summary = "bytes held after their last use, on average over the run; needs --access",
	.heading = "Who held blocks after their last use",
	.check = check_watched,
	.measure = measure_idle,
};
