/// Extracts one process's part of a profile, for tools that write a file for each process.
#include "compat/portions.h"

#include "base/memory.h"

/// Puts in `at_peak` what was live at the moment when the query's sites held most, if that beats it.
static uint64_t move_to_highest_moment(struct profile *profile, const struct query *query, uint64_t *time)
{
	struct query live = query_with_metric(query, &metric_live),
		     best = query_with_metric(query, &metric_peak);
	uint64_t most = query_total(&best).amount.bytes;
	for (uint32_t moment = 1; moment < profile->moments.count; moment++) {
		struct query then = query_with_window(&live, window_between(profile, 0, moment));
		// The last moment counts what was left when the process ended.
		uint64_t bytes = query_total(&then).amount.bytes;
		if (bytes > most) {
			most = bytes;
			best = then;
			*time = profile->moments.items[moment].time;
		}
	}
	ARRAY_EACH(row, &query->sites)
		profile->sites.items[*row].at_peak = best.metric->measure(&best, *row);
	return most;
}

static uint64_t headroom(const struct site *site)
{
	return site->own_peak_bytes - LESSER(site->at_peak.bytes, site->own_peak_bytes);
}

static int compare_headroom(const void *a, const void *b)
{
	return COMPARE(headroom(*(struct site *const *)b), headroom(*(struct site *const *)a));
}

static void raise_site(struct site *site, uint64_t bytes)
{
	const struct amount all = site->allocated;
	site->at_peak.bytes += bytes;
	if (all.bytes)
		site->at_peak.count +=
			(uint64_t)(((__uint128_t)bytes * all.count + all.bytes - 1) / all.bytes);
}

/// Finds `missing` bytes among sites that once held more: first those that fit at their own peak, from the
/// largest down, and then parts of the others. True if there was only one way.
static bool share_out(struct profile *profile, const struct query *query, uint64_t missing)
{
	SCOPED(array) ARRAY(struct site *) sites = { 0 };
	uint64_t room = 0;
	ARRAY_EACH(row, &query->sites) {
		array_add(&sites, &profile->sites.items[*row]);
		room += headroom(&profile->sites.items[*row]);
	}
	array_sort(&sites, compare_headroom);
	bool is_exact = room == missing;
	for (int takes_parts = 0; takes_parts < 2; takes_parts++) {
		ARRAY_EACH(site, &sites) {
			uint64_t bytes = takes_parts || headroom(*site) <= missing
						 ? LESSER(headroom(*site), missing)
						 : 0;
			raise_site(*site, bytes);
			missing -= bytes;
		}
	}
	return is_exact;
}

struct error *portion_take(const struct analysis *analysis, uint32_t row, struct portion *out)
{
	struct query *query = NULL;
	TRY(query_new(analysis, &(struct selection){ 0 }, &query));
	*out = (struct portion){ query, true };
	if (!row || analysis->profile->processes.count == 2)
		return NULL;
	struct profile *profile = memory_copy(analysis->profile, sizeof *profile);
	profile->sites.items = memory_copy(profile->sites.items, profile->sites.count * sizeof(struct site));
	profile->resources.items =
		memory_copy(profile->resources.items, profile->resources.count * sizeof(struct resource));
	query->profile = out->profile = profile;

	for (uint32_t other = 1; other < profile->processes.count; other++)
		query->processes[other] = other == row;
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		query->threads[thread] = profile->threads.items[thread].process == row;
	size_t kept = 0;
	ARRAY_EACH(site, &query->sites)
		if (query->threads[profile->sites.items[*site].thread])
			query->sites.items[kept++] = *site;
	query->sites.count = kept;
	query->filtered = true;

	const struct process *process = &profile->processes.items[row];
	uint64_t *peak_time = &profile->resources.items[query->resource].peak_time;
	uint64_t known = move_to_highest_moment(profile, query, peak_time);
	if (query->resource != RESOURCE_HEAP) {
		out->is_exact = false;
		return NULL;
	}
	*peak_time = process->peak_time;
	if (known < process->peak_bytes)
		out->is_exact = share_out(profile, query, process->peak_bytes - known);
	return NULL;
}

void drop_portion(struct portion *portion)
{
	query_free(portion->query);
	if (portion->profile) {
		free(portion->profile->sites.items);
		free(portion->profile->resources.items);
	}
	free(portion->profile);
}
