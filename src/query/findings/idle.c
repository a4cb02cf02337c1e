/// Finds blocks that were freed long after their last use, in a run with --access.
#include "base/clock.h"
#include "query/findings/finders.h"
#include "query/usage.h"

#define LEAST_IDLE_BYTES (4 * MIB)
#define LEAST_IDLE_NS (100 * NS_PER_MS)

void find_idle(const struct query *query, struct findings *findings)
{
	SCOPED(groups) struct groups *places = finder_places(query, &metric_idle);
	if (!places)
		return;
	SCOPED(memory) struct usage *usages = usage_of_groups(query, GROUP_OWNER);
	ARRAY_EACH(place, &places->top) {
		const struct usage *usage = &usages[place->row];
		uint64_t bytes = place->value.amount.bytes, idle_ns = usage_mean_idle_ns(usage);
		if (bytes < GREATER(LEAST_IDLE_BYTES, resource_peak(query).number / 4) ||
		    idle_ns < GREATER(LEAST_IDLE_NS, query->profile->run.duration_ns / 3))
			continue;
		findings_add(findings, (struct finding){ "idle", place->row, bytes },
			     "Free them when their work is done.",
			     "Its blocks (%s) were kept for %s on average after their last use.",
			     format_size(usage->watched.bytes - usage->untouched.bytes).text,
			     format_duration(idle_ns).text);
	}
}
