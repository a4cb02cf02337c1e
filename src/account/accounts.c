/// Adds allocations and frees to the totals of their sites, and follows the heap's peak.
#include "account/accounts.h"

#include "account/own_peaks.h"
#include "account/system_wide.h"
#include "base/memory.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

#define FIRST_SAMPLE_WIDTH_NS NS_PER_MS
/// A multiple of the sample width at all times, so that one comparison finds both.
#define FIRST_TICK_WIDTH_NS (16 * FIRST_SAMPLE_WIDTH_NS)

enum {
	MIN_LOG_ROWS = 1 << 16,
	LOG_ROWS_PER_SITE = 6,
	SPARE_CELLS = 1 << 18,
	SPARE_NODES = 1 << 17, ///< So that even the smallest capacity holds the deepest stack.
};

struct accounts *accounts_new(uint32_t site_capacity)
{
	struct accounts *accounts = NEW(struct accounts);
	accounts->site_capacity = site_capacity;
	accounts->site_count = 1;
	accounts->profile = profile_new();
	accounts->sites = pages_new(site_capacity * sizeof *accounts->sites);
	accounts->coarse = NEW_ARRAY(bool, site_capacity);
	accounts->variances = NEW_ARRAY(double, site_capacity);
	array_extend(&accounts->origins, 1);
	array_extend(&accounts->threads, 1);
	array_extend(&accounts->resizes, 1);
	trie_init(&accounts->trie, site_capacity * NODES_PER_STACK + SPARE_NODES);
	chart_init(&accounts->chart, FIRST_SAMPLE_WIDTH_NS);
	time_slots_init(&accounts->clock, FIRST_TICK_WIDTH_NS);
	return accounts;
}

void accounts_free(struct accounts *accounts)
{
	if (!accounts)
		return;
	system_wide_free(accounts);
	own_peaks_free(accounts);
	pages_free(accounts->sites, accounts->site_capacity * sizeof *accounts->sites);
	free(accounts->coarse);
	free(accounts->variances);
	array_free(&accounts->origins);
	array_free(&accounts->threads);
	array_free(&accounts->resizes);
	array_free(&accounts->processes);
	array_free(&accounts->spaces);
	array_free(&accounts->heap_copies);
	array_free(&accounts->freed.rows);
	map_free(&accounts->origin_index);
	map_free(&accounts->site_index);
	map_free(&accounts->resize_index);
	trie_free(&accounts->trie);
	chart_free(&accounts->chart);
	time_slots_free(&accounts->clock);
	lifetimes_free(&accounts->lifetimes);
	profile_free(accounts->profile);
	free(accounts);
}

void accounts_add_process(struct accounts *accounts, struct process_account *process, struct process row)
{
	if (accounts->profile->processes.count > 1)
		own_peaks_start(accounts);
	row.start_time = accounts->time;
	*process = (struct process_account){ .row = (uint32_t)array_add(&accounts->profile->processes, row) };
	array_add(&accounts->processes, process);
}

void accounts_end_process(struct accounts *accounts, struct process_account *process)
{
	struct process *row = &accounts->profile->processes.items[process->row];
	row->end_time = accounts->time;
	row->peak_bytes = process->heap.peak_bytes;
	row->peak_time = process->heap.peak_time;
	array_remove(&accounts->processes, process);
}

uint32_t accounts_add_thread(struct accounts *accounts, const struct process_account *process, int32_t tid,
			     const char *name)
{
	struct profile *profile = accounts->profile;
	array_extend(&accounts->threads, 1);
	return (uint32_t)array_add(&profile->threads,
				   { process->row, tid,
				     string_pool_borrow(&profile->strings, name, strlen(name)),
				     accounts->time });
}

bool accounts_add_moment(struct accounts *accounts, enum moment_kind kind, const char *name)
{
	if (accounts->observers.log)
		accounts->observers.log(
			accounts->observers.log_context, NULL,
			(struct log_event){ kind == MOMENT_MARK ? LOG_MARK : LOG_SNAPSHOT, .text = name });
	if (accounts->clock.exact_count < MAX_EXACT_MOMENTS) {
		own_peaks_start(accounts);
		time_slots_add_exact(&accounts->clock,
				     (struct moment){ accounts->time, (uint8_t)kind,
						      profile_intern(accounts->profile, name) });
		own_peaks_next_stretch(accounts);
		return true;
	}
	profile_note(accounts->profile, "too_many_marks", 0,
		     "Only the first %s marks and snapshots were kept.",
		     format_count(MAX_EXACT_MOMENTS).text);
	return false;
}

static bool origins_equal(struct origin a, struct origin b)
{
	return a.thread == b.thread && a.context == b.context && a.entry == b.entry &&
	       a.resource == b.resource && a.sample_bytes == b.sample_bytes;
}

uint32_t accounts_origin(struct accounts *accounts, struct origin origin)
{
	uint64_t key = hash_mix(map_pair(origin.thread, origin.entry)) +
		       hash_mix(~map_pair(origin.context, origin.sample_bytes)) + origin.resource;
	for (uint32_t found; (found = map_get(&accounts->origin_index, key)); key++)
		if (origins_equal(accounts->origins.items[found], origin))
			return found;
	if (origin.context)
		own_peaks_start(accounts);
	uint32_t added = (uint32_t)array_add(&accounts->origins, origin);
	map_put(&accounts->origin_index, key, added);
	return added;
}

uint32_t accounts_other_site(struct accounts *accounts, uint32_t node, uint32_t origin)
{
	uint32_t *first = &accounts->trie.nodes[node].site;
	uint32_t site = *first ? map_get(&accounts->site_index, map_pair(node, origin)) : 0;
	if (site)
		return site;

	site = accounts->site_count++;
	__builtin_prefetch(&accounts->sites[site] + 8, 1);
	const struct origin *details = &accounts->origins.items[origin];
	accounts->sites[site] = (struct site_account){ .node = node,
						       .origin = origin,
						       .thread = details->thread,
						       .sample_bytes = details->sample_bytes };
	if (*first)
		map_put(&accounts->site_index, map_pair(node, origin), site);
	else
		*first = site;
	return site;
}

void accounts_count_time(struct accounts *accounts, enum time_unit unit)
{
	accounts->time_unit = unit;
	chart_init(&accounts->chart, 1);
	accounts->clock.next_tick = accounts->clock.tick_width = 1;
}

void accounts_pass_boundaries(struct accounts *accounts)
{
	chart_advance(&accounts->chart, accounts->time, accounts->totals[RESOURCE_HEAP].live_bytes);
	if (accounts->time >= accounts->clock.next_tick)
		time_slots_add_tick(&accounts->clock, accounts->time);
}

void accounts_compact(struct accounts *accounts)
{
	size_t sorted_count = accounts->lifetimes.cells.count + accounts->lifetimes.histogram.count;
	if (accounts->freed.rows.count <
		    MIN_LOG_ROWS + GREATER(sorted_count, (size_t)accounts->site_count * LOG_ROWS_PER_SITE) &&
	    lifetimes_cells_in_parts(&accounts->lifetimes) < SPARE_CELLS + accounts->lifetimes.cells.count)
		return;
	lifetimes_absorb(&accounts->lifetimes, &accounts->freed, &accounts->clock, accounts->site_count,
			 NULL);
	lifetimes_coarsen(&accounts->lifetimes, &accounts->clock, SPARE_CELLS, accounts->coarse);
}

struct resize *accounts_resize(struct accounts *accounts, uint32_t from_site, uint32_t to_site)
{
	uint32_t row = map_get(&accounts->resize_index, map_pair(from_site, to_site));
	// Pairs of sites could far outnumber the sites. Past the limit, new pairs lose their first site.
	if (!row && from_site && accounts->resizes.count >= accounts->site_capacity)
		return accounts_resize(accounts, 0, to_site);
	if (!row) {
		row = (uint32_t)array_add(&accounts->resizes, { from_site, to_site });
		map_put(&accounts->resize_index, map_pair(from_site, to_site), row);
	}
	return &accounts->resizes.items[row];
}

void accounts_add_resize(struct accounts *accounts, struct block from, struct block to, bool moved)
{
	resize_add(accounts_resize(accounts, from.site, to.site), from, to, moved);
}

static double chance_of_sample(uint32_t sample_bytes, uint64_t size)
{
	return -expm1(-(double)GREATER(size, 1) / sample_bytes);
}

struct amount accounts_estimate(uint32_t sample_bytes, uint64_t id, struct block block)
{
	double count = 1 / chance_of_sample(sample_bytes, block.size);
	// Rounding up with the probability of the fraction keeps sums of counts unbiased.
	double dither = (double)(hash_mix(hash_mix(id) + block.born_us) >> 11) * 0x1p-53;
	return (struct amount){ (uint64_t)(count + dither), (uint64_t)(count * (double)block.size + 0.5) };
}

void accounts_add_variance(struct accounts *accounts, struct block block)
{
	double chance = chance_of_sample(accounts->sites[block.site].sample_bytes, block.size);
	double weight = (double)block.size / chance;
	accounts->variances[block.site] += weight * weight * (1 - chance);
}
