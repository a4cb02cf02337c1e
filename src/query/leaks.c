/// Adds up the results of --leaks by class, suppression and holder.
#include "query/leaks.h"

#include "base/memory.h"
#include "query/suppressions.h"

#include <inttypes.h>
#include <string.h>

static bool is_at_end(const struct query *query)
{
	return query->window.to.moment == query->profile->moments.count - 1 && !query->window.to.is_peak;
}

static bool is_of_moment(const struct query *query, const struct reachability *reach)
{
	if (reach->at_end || is_at_end(query))
		return reach->at_end && is_at_end(query);
	return reach->time == query->profile->moments.items[query->window.to.moment].time;
}

static const struct reachability *first_reach(const struct profile *profile, uint32_t site)
{
	size_t low = 0, high = profile->reaches.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (profile->reaches.items[middle].site < site)
			low = middle + 1;
		else
			high = middle;
	}
	return low < profile->reaches.count ? &profile->reaches.items[low] : NULL;
}

/// Declares `reach` as each of the site's rows for the query's moment.
#define REACHES_EACH(reach, query, row) \
	for (const struct reachability *reach = first_reach((query)->profile, row); \
	     reach && reach < (query)->profile->reaches.items + (query)->profile->reaches.count && \
	     reach->site == (row); \
	     reach++) \
		if (is_of_moment(query, reach))

static uint32_t rule_of(const struct query *query, const struct reachability *reach)
{
	return query->analysis->suppressions->rule_of_reach[reach - query->profile->reaches.items];
}

static struct amount measure_classes(const struct query *query, uint32_t site, unsigned classes)
{
	struct amount sum = { 0 };
	if (query->resource != RESOURCE_HEAP)
		return classes >> LEAK_DEFINITE & 1 && !query->analysis->suppressions->rule_of_site[site]
			       ? query->profile->sites.items[site].unfreed
			       : sum;
	REACHES_EACH(reach, query, site)
	if (classes >> reach->leak_class & 1 && !rule_of(query, reach))
		amount_add(&sum, reach->amount);
	return sum;
}

static struct amount measure_lost(const struct query *query, uint32_t site)
{
	return measure_classes(query, site, 1 << LEAK_DEFINITE | 1 << LEAK_INDIRECT);
}

static struct amount measure_class(const struct query *query, uint32_t site)
{
	return measure_classes(query, site, 1u << (query->metric - leak_class_metrics));
}

static struct error *check_scanned(const struct query *query)
{
	const struct profile *profile = query->profile;
	if (!query->analysis->suppressions ||
	    (query->resource == RESOURCE_HEAP && !profile->leak_check.wanted))
		return error_new("the metric 'lost' needs a profile that was recorded with --leaks");
	if (query->window.from.moment || (query->resource != RESOURCE_HEAP && !is_at_end(query)))
		return error_new("the metric 'lost' is for the end, and for the heap at a snapshot");
	if (query->resource != RESOURCE_HEAP || (is_at_end(query) && profile->leak_check.end_scan_count))
		return NULL;
	if (is_at_end(query))
		return error_new("no process was scanned for leaks at its end; one that is killed cannot be");
	if (profile->moments.items[query->window.to.moment].kind == MOMENT_SNAPSHOT &&
	    !query->window.to.is_peak)
		ARRAY_EACH(reach, &profile->reaches)
			if (is_of_moment(query, reach))
				return NULL;
	return error_new("there was no scan for leaks at that moment; name a snapshot, or the end");
}

const struct metric metric_lost = {
	.name = "lost",
	.summary = "unfreed bytes that no pointer leads to; needs --leaks",
	.heading = "Who allocated what was lost",
	.traits = METRIC_AT,
	.check = check_scanned,
	.measure = measure_lost,
};

#define CLASS_METRIC(word, title) \
	{ \
		.name = (word), .heading = (title), .traits = METRIC_AT, .check = check_scanned, \
		.measure = measure_class \
	}

const struct metric leak_class_metrics[LEAK_CLASS_COUNT] = {
	[LEAK_DEFINITE] = CLASS_METRIC("definite", "Definitely lost"),
	[LEAK_INDIRECT] = CLASS_METRIC("indirect", "Indirectly lost"),
	[LEAK_POSSIBLE] = CLASS_METRIC("possible", "Possibly lost"),
	[LEAK_REACHABLE] = CLASS_METRIC("reachable", "Reachable"),
};

static int compare_uses(const void *a, const void *b)
{
	const struct rule_use *left = a, *right = b;
	int order = COMPARE(right->amount.bytes, left->amount.bytes);
	return order ? order : strcmp(left->name, right->name);
}

struct leak_totals leak_totals_of(const struct query *query)
{
	const struct suppressions *suppressions = query->analysis->suppressions;
	SCOPED(memory) struct amount *hidden = NEW_ARRAY(struct amount, suppressions->rules.count);
	struct leak_totals totals = { 0 };
	const struct profile *profile = query->profile;
	SCOPED(memory) bool *was_scanned_early = NEW_ARRAY(bool, profile->processes.count);
	ARRAY_EACH(reach, &profile->reaches)
		if (reach->at_end == REACH_BEFORE_SHUTDOWN && is_at_end(query))
			was_scanned_early[profile->threads.items[profile->sites.items[reach->site].thread]
						  .process] = true;
	struct amount after_scan = { 0 };
	ARRAY_EACH(site, &query->sites) {
		struct amount live = metric_live.measure(query, *site), seen = { 0 };
		if (query->resource != RESOURCE_HEAP) {
			uint32_t rule = suppressions->rule_of_site[*site];
			amount_add(rule ? &hidden[rule] : &totals.classes[LEAK_DEFINITE], live);
			continue;
		}
		REACHES_EACH(reach, query, *site)
		{
			uint32_t rule = rule_of(query, reach);
			amount_add(rule ? &hidden[rule] : &totals.classes[reach->leak_class], reach->amount);
			amount_add(&seen, reach->amount);
		}
		if (!seen.count)
			amount_add(
				was_scanned_early[profile->threads.items[profile->sites.items[*site].thread]
							  .process]
					? &after_scan
					: &totals.unscanned,
				live);
	}
	// More than an interpreter's shutdown leaves is from a program that the process ran before.
	if (after_scan.bytes > MIB)
		amount_add(&totals.unscanned, after_scan);
	for (size_t rule = 1; rule < suppressions->rules.count; rule++) {
		amount_add(&totals.suppressed, hidden[rule]);
		if (hidden[rule].count)
			array_add(&totals.rules, { suppressions->rules.items[rule].name, hidden[rule] });
		if (rule <= profile->suppressions.count && !suppressions->rules.items[rule].has_matched)
			array_add(&totals.unused_rules, suppressions->rules.items[rule].name);
	}
	array_sort(&totals.rules, compare_uses);
	return totals;
}

static uint32_t name_holder(const struct profile *profile, const struct holder *holder,
			    struct string_pool *names)
{
	if (holder->name || holder->kind != HOLDER_GLOBAL)
		return string_pool_intern(names, profile_text(profile, holder->name));
	char offset[24] = "";
	if (holder->address)
		snprintf(offset, sizeof offset, "0x%" PRIx64, holder->address);
	return string_pool_intern(names, offset);
}

static int compare_holder_totals(const void *a, const void *b)
{
	const struct holder_total *left = a, *right = b;
	int order = COMPARE(right->amount.bytes, left->amount.bytes);
	return order ? order : strcmp(left->name, right->name);
}

struct holder_totals *holder_totals_new(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct holder_totals *holders = NEW(struct holder_totals);
	SCOPED(map) struct map rows = { 0 }, shares = { 0 };
	SCOPED(array) ARRAY(uint64_t) share_bytes = { 0 }, most_bytes = { 0 };
	ARRAY_EACH(site, &query->sites) {
		REACHES_EACH(reach, query, *site)
		{
			if (reach->leak_class < LEAK_POSSIBLE || rule_of(query, reach))
				continue;
			const struct holder *holder = &profile->holders.items[reach->holder];
			uint32_t name = name_holder(profile, holder, &holders->names);
			uint64_t key = map_pair(name, holder->module * HOLDER_KIND_COUNT + holder->kind);
			if (!map_get(&rows, key)) {
				array_add(&holders->all,
					  { holder->kind, string_pool_text(&holders->names, name),
					    profile_text(profile,
							 profile->modules.items[holder->module].path) });
				map_put(&rows, key, 1 + (uint32_t)array_add(&most_bytes, 0));
			}
			uint32_t row = map_get(&rows, key) - 1, place = stacks_owner(query->stacks, *site);
			amount_add(&holders->all.items[row].amount, reach->amount);

			if (!map_get(&shares, map_pair(row, place)))
				map_put(&shares, map_pair(row, place),
					1 + (uint32_t)array_add(&share_bytes, 0));
			uint64_t share = share_bytes.items[map_get(&shares, map_pair(row, place)) - 1] +=
				reach->amount.bytes;
			if (share >= most_bytes.items[row]) {
				most_bytes.items[row] = share;
				holders->all.items[row].place = place;
			}
		}
	}
	array_sort(&holders->all, compare_holder_totals);
	return holders;
}

void holder_totals_free(struct holder_totals *holders)
{
	if (!holders)
		return;
	array_free(&holders->all);
	string_pool_free(&holders->names);
	free(holders);
}
