/// Copies the running totals of a recording into the tables of a profile.
#include "account/profile_builder.h"

#include "account/address_space.h"
#include "account/own_peaks.h"
#include "account/unreleased.h"
#include "base/memory.h"

enum {
	SPARE_CELLS_IN_FILE = 1 << 16
};

static void build_run(const struct accounts *accounts, struct profile *profile)
{
	struct run *run = &profile->run;
	run->end_time = accounts->time;
	run->duration_ns = accounts->clock.now_us * NS_PER_US;
	ARRAY_EACH(space, &accounts->spaces)
		run->contradiction_count += (*space)->contradiction_count;
	if (!run->command && profile->processes.count > 1)
		run->command = profile->processes.items[1].command;
	for (size_t i = 0; i < profile->resources.count; i++) {
		profile->resources.items[i].peak_bytes = accounts->totals[i].peak_bytes;
		profile->resources.items[i].peak_time = accounts->totals[i].peak_time;
	}
	for (size_t i = 1; i < profile->threads.count; i++)
		profile->threads.items[i].peak_bytes = accounts->threads.items[i].peak_bytes;
	ARRAY_EACH(process, &accounts->processes) {
		struct process *stored = &profile->processes.items[(*process)->row];
		stored->end_time = accounts->time;
		stored->peak_bytes = (*process)->heap.peak_bytes;
		stored->peak_time = (*process)->heap.peak_time;
	}
	ARRAY_EACH(sample, &accounts->chart.samples)
		array_add(&profile->samples, *sample);
	array_add(&profile->samples, accounts->chart.current);
	for (size_t i = 1; i < accounts->resizes.count; i++)
		array_add(&profile->resizes, accounts->resizes.items[i]);
}

static void build_nodes(const struct accounts *accounts, struct profile *profile)
{
	struct node *nodes = array_extend(&profile->nodes, accounts->trie.count - 1) - 1;
	for (uint32_t i = 1; i < accounts->trie.count; i++)
		nodes[i] = (struct node){ accounts->trie.nodes[i].parent, accounts->trie.nodes[i].frame };
}

static void build_sites(const struct accounts *accounts, const bool *coarse, struct profile *profile)
{
	array_reserve(&profile->sites, accounts->site_count);
	profile->sites.count = accounts->site_count;
	for (uint32_t i = 1; i < accounts->site_count; i++) {
		const struct site_account *account = &accounts->sites[i];
		const struct origin *origin = &accounts->origins.items[account->origin];
		profile->sites.items[i] = (struct site){
			.node = account->node,
			.thread = origin->thread,
			.context = origin->context,
			.entry = origin->entry,
			.resource = origin->resource,
			.flags = (origin->sample_bytes ? SITE_ESTIMATED : 0) | (coarse[i] ? SITE_COARSE : 0),
			.at_peak = peak_share_get(&account->share, account->live,
						  accounts->totals[origin->resource].peak_bytes),
			.own_peak_bytes = account->own_peak_bytes,
		};
	}
}

/// Returns the moment at which each slot starts. The caller frees it.
static uint16_t *build_moments(const struct accounts *accounts, struct profile *profile)
{
	uint16_t *moments = NEW_ARRAY(uint16_t, accounts->clock.boundaries.count);
	for (size_t slot = 0; slot < accounts->clock.boundaries.count; slot++) {
		const struct boundary *boundary = &accounts->clock.boundaries.items[slot];
		if (!boundary->joined)
			array_add(&profile->moments, boundary->moment);
		moments[slot] = (uint16_t)(profile->moments.count - 1);
	}
	uint64_t last_time = profile->moments.items[profile->moments.count - 1].time;
	array_add(&profile->moments, { GREATER(accounts->time, last_time), MOMENT_END });
	return moments;
}

static void build_cells(const struct accounts *accounts, const struct lifetimes *lifetimes,
			const uint16_t *moments, struct profile *profile)
{
	array_reserve(&profile->cells, lifetimes->cells.count);
	ARRAY_EACH(row, &lifetimes->cells) {
		union lifetime_key key = row->key;
		uint16_t died =
			key.fate == FATE_LIVE ? (uint16_t)(profile->moments.count - 1) : moments[key.died];
		array_add(&profile->cells, { key.site, moments[key.born], died, key.fate, row->amount.count,
					     row->amount.bytes });
		struct site *site = &profile->sites.items[key.site];
		amount_add(&site->allocated, row->amount);
		site->temporary_count += key.fate == FATE_TEMPORARY ? row->amount.count : 0;
		if (key.fate >= FATE_UNFREED)
			amount_add(&site->unfreed, row->amount);
	}
	ROWS_EACH(site, &profile->sites)
		if (site->flags & SITE_ESTIMATED && site->allocated.bytes)
			site->spread_bytes = (uint32_t)(accounts->variances[site - profile->sites.items] /
								(double)site->allocated.bytes +
							0.5);
}

static void build_shapes(const struct lifetimes *lifetimes, struct profile *profile)
{
	array_reserve(&profile->histogram, lifetimes->histogram.count);
	ARRAY_EACH(row, &lifetimes->histogram) {
		union lifetime_key key = row->key;
		uint8_t lifetime =
			key.lifetime_class == KEY_LIFETIME_UNFREED ? LIFETIME_UNFREED : key.lifetime_class;
		array_add(&profile->histogram,
			  { key.site, key.size_class, lifetime, key.freed_elsewhere, row->amount });
	}
}

/// Logs the blocks that have not been freed, those in the middle of a `realloc` too.
static void log_remaining(struct accounts *accounts)
{
	ARRAY_EACH(space, &accounts->spaces)
		if ((*space)->process)
			space_log_remaining(accounts, *space);
	ARRAY_EACH(thread, &accounts->threads) {
		struct block block = thread->resizing;
		if (block.site && !thread->is_resizing_inherited)
			lifetime_log_add(&accounts->freed,
					 lifetime_key_of(block, &accounts->clock, FATE_FREED, false),
					 accounts_weigh(&accounts->sites[block.site],
							thread->resizing_address, block));
	}
}

// The last profile gives back each table once it is done with it, so that the next one takes its pages.
// That lowers the peak, and in a virtual machine fresh pages can cost more than all the rest.
struct profile *profile_build(struct accounts *accounts, bool is_final)
{
	struct lifetimes copy = { 0 }, *lifetimes = &accounts->lifetimes;
	SCOPED(memory) bool *coarse = memory_copy(accounts->coarse, accounts->site_count * sizeof *coarse);
	if (!is_final) {
		lifetimes_absorb(lifetimes, &accounts->freed, &accounts->clock, accounts->site_count, NULL);
		lifetimes_copy(lifetimes, &copy);
		lifetimes = &copy;
	}
	log_remaining(accounts);
	lifetimes_absorb(lifetimes, &accounts->freed, &accounts->clock, accounts->site_count, NULL);
	if (is_final) {
		array_free(&accounts->freed.rows);
		map_free(&accounts->site_index);
		trie_drop_index(&accounts->trie);
	}
	lifetimes_coarsen(lifetimes, &accounts->clock, SPARE_CELLS_IN_FILE, coarse);

	struct profile *profile = profile_copy(accounts->profile);
	build_run(accounts, profile);
	ARRAY_EACH(space, &accounts->spaces)
		if ((*space)->process)
			unreleased_list(accounts, *space, profile);
	SCOPED(memory) uint16_t *moments = build_moments(accounts, profile);
	own_peaks_save(accounts, moments, profile);
	if (is_final)
		own_peaks_free(accounts);
	build_nodes(accounts, profile);
	if (is_final)
		pages_clear(accounts->trie.nodes, accounts->trie.capacity * sizeof *accounts->trie.nodes);
	build_sites(accounts, coarse, profile);
	if (is_final)
		pages_clear(accounts->sites, accounts->site_capacity * sizeof *accounts->sites);
	build_cells(accounts, lifetimes, moments, profile);
	array_free(&lifetimes->cells);
	build_shapes(lifetimes, profile);
	array_free(&lifetimes->histogram);
	return profile;
}

void profile_order_processes(struct profile *profile)
{
	size_t count = profile->processes.count;
	struct process *old = profile->processes.items;
	SCOPED(memory) uint32_t *new_rows = NEW_ARRAY(uint32_t, count);
	SCOPED(array) ARRAY(uint32_t) line = { 0 };
	struct process *ordered = NEW_ARRAY(struct process, count);
	for (uint32_t row = 1, placed = 1; row < count; row++) {
		for (uint32_t up = row; up && !new_rows[up]; up = old[up].parent) {
			new_rows[up] = UINT32_MAX;
			array_add(&line, up);
		}
		for (; line.count; placed++) {
			uint32_t next = line.items[--line.count], parent = new_rows[old[next].parent];
			ordered[placed] = old[next];
			ordered[placed].parent = parent == UINT32_MAX ? 0 : parent;
			new_rows[next] = placed;
		}
	}
	free(old);
	profile->processes.items = ordered;
	profile->processes.capacity = count;
	ARRAY_EACH(thread, &profile->threads)
		thread->process = new_rows[thread->process];
	ARRAY_EACH(unreleased, &profile->unreleased_resources)
		unreleased->process = new_rows[unreleased->process];
	ARRAY_EACH(ledger, &profile->ledgers)
		ledger->process = new_rows[ledger->process];
	ARRAY_EACH(note, &profile->notes)
		note->process = new_rows[note->process];
	ROWS_EACH(stored, &profile->processes)
		if (stored->rank < 0 && stored->parent)
			stored->rank = profile->processes.items[stored->parent].rank;
}
