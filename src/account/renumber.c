/// Merges allocation sites, and updates every table that holds their numbers.
#include "account/renumber.h"

#include "account/blocks.h"
#include "account/heap_copy.h"
#include "account/own_peaks.h"
#include "base/memory.h"

#include <string.h>

enum {
	CALL_WEIGHT_BYTES = 64
};

static void add_weights(const struct lifetime_rows *rows, uint64_t *weights)
{
	ARRAY_EACH(row, rows)
		weights[row->key.site] += row->amount.bytes + row->amount.count * CALL_WEIGHT_BYTES;
}

uint64_t *site_weights(struct accounts *accounts)
{
	uint64_t *weights = NEW_ARRAY(uint64_t, accounts->site_count);
	lifetimes_join_parts(&accounts->lifetimes, &accounts->freed, &accounts->clock, accounts->site_count);
	lifetime_log_flush(&accounts->freed);
	add_weights(&accounts->freed.rows, weights);
	add_weights(&accounts->lifetimes.histogram, weights);
	for (uint32_t site = 1; site < accounts->site_count; site++)
		weights[site] += accounts->sites[site].live.bytes +
				 accounts->sites[site].live.count * CALL_WEIGHT_BYTES;
	// Blocks of a process that is exiting are in neither; whatever was ever live has at least its own
	// peak.
	for (uint32_t site = 1; site < accounts->site_count; site++)
		weights[site] = GREATER(weights[site], accounts->sites[site].own_peak_bytes);
	return weights;
}

uint64_t weight_threshold(const uint64_t *weights, size_t count, size_t wanted)
{
	uint64_t low = 0, high = 0;
	for (size_t i = 0; i < count; i++)
		high = GREATER(high, weights[i]);
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		size_t above = 0;
		for (size_t i = 0; i < count; i++)
			above += weights[i] > middle;
		if (above <= wanted)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void add_account(struct site_account *sum, struct site_account *part, const struct gauge *total)
{
	peak_share_save(&sum->share, sum->live, total->peak_bytes);
	peak_share_save(&part->share, part->live, total->peak_bytes);
	amount_add(&sum->live, part->live);
	amount_add(&sum->share.at_peak, part->share.at_peak);
	// The parts' peaks need not have coincided, so the sum's is only known to be at least these.
	raise_to(&sum->own_peak_bytes,
		 GREATER(part->own_peak_bytes, GREATER(sum->live.bytes, sum->share.at_peak.bytes)));
}

/// Works in place, since a site's new number is never above its old one. Returns the new numbers.
static uint32_t *move_accounts(struct accounts *accounts, site_mover *move, void *context)
{
	uint32_t old_count = accounts->site_count, *new_sites = NEW_ARRAY(uint32_t, old_count);
	SCOPED(array) __typeof__(accounts->origins) old_origins = accounts->origins;
	accounts->origins = (__typeof__(accounts->origins)){ 0 };
	array_extend(&accounts->origins, 1);
	map_free(&accounts->origin_index);
	map_free(&accounts->site_index);
	for (uint32_t node = 0; node < accounts->trie.count; node++)
		accounts->trie.nodes[node].site = 0;
	accounts->site_count = 1;

	for (uint32_t old = 1; old < old_count; old++) {
		struct site_account account = accounts->sites[old];
		struct origin origin = old_origins.items[account.origin];
		bool coarse = accounts->coarse[old];
		double variance = accounts->variances[old];
		accounts->coarse[old] = false;
		accounts->variances[old] = 0;

		uint32_t node = move(context, account.node, &origin);
		uint32_t site = new_sites[old] =
			accounts_site(accounts, node, accounts_origin(accounts, origin));
		add_account(&accounts->sites[site], &account, &accounts->totals[origin.resource]);
		accounts->coarse[site] |= coarse;
		accounts->variances[site] += variance;
	}
	return new_sites;
}

static void move_resizes(struct accounts *accounts, const uint32_t *new_sites)
{
	SCOPED(array) __typeof__(accounts->resizes) old = accounts->resizes;
	accounts->resizes = (__typeof__(accounts->resizes)){ 0 };
	array_extend(&accounts->resizes, 1);
	map_free(&accounts->resize_index);
	ROWS_EACH(part, &old) {
		struct resize *sum =
			accounts_resize(accounts, new_sites[part->from_site], new_sites[part->to_site]);
		sum->count += part->count;
		sum->moved_count += part->moved_count;
		sum->copied_bytes += part->copied_bytes;
		sum->grown_bytes += part->grown_bytes;
	}
}

static void move_blocks(struct address_space *space, const uint32_t *new_sites, uint16_t version)
{
	for (unsigned resource = 0; resource < MAX_RESOURCES; resource++)
		if (resource == RESOURCE_HEAP || space->tables[resource])
			live_table_renumber(space_table(space, resource), new_sites, version);
}

void sites_renumber(struct accounts *accounts, site_mover *move, void *context, struct renumbering numbers)
{
	uint32_t old_count = accounts->site_count;
	lifetimes_join_parts(&accounts->lifetimes, &accounts->freed, &accounts->clock, old_count);
	SCOPED(memory) uint32_t *new_sites = move_accounts(accounts, move, context);
	own_peaks_renumber(accounts, new_sites, old_count);
	lifetimes_absorb(&accounts->lifetimes, &accounts->freed, &accounts->clock, accounts->site_count,
			 new_sites);
	move_resizes(accounts, new_sites);
	heap_copies_renumber(accounts, new_sites);
	uint16_t version = (uint16_t)(accounts->renumbering_count++ % UINT16_MAX + 1); // New regions have 0.
	ARRAY_EACH(space, &accounts->spaces)
		move_blocks(*space, new_sites, version);
	ARRAY_EACH(unreleased, &accounts->profile->unreleased_resources)
		unreleased->site = new_sites[unreleased->site];
	ARRAY_EACH(thread, &accounts->threads) {
		thread->resizing.site = new_sites[thread->resizing.site];
		thread->node = numbers.nodes ? numbers.nodes[thread->node] : thread->node;
	}
	numbers.sites = new_sites;
	if (accounts->observers.renumbered)
		accounts->observers.renumbered(accounts->observers.renumbered_context, &numbers);
}
