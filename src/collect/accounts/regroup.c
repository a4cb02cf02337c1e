#include "collect/accounts/regroup.h"

#include "base/memory.h"
#include "collect/accounts/heap_copy.h"
#include "collect/accounts/usage.h"
#include "collect/intake/reader.h"
#include "collect/leaks/checks.h"
#include "collect/resident/archive.h"
#include "collect/resident/watch.h"

#include <string.h>

enum {
	CALL_WEIGHT_BYTES = 64
};

static void add_weights(const struct death_rows *rows, uint64_t *weights)
{
	ARRAY_EACH(row, rows)
		weights[row->key.site] += row->amount.bytes + row->amount.count * CALL_WEIGHT_BYTES;
}

uint64_t *regroup_site_weights(const struct collector *collector)
{
	struct books *books = collector->books;
	uint64_t *weights = NEW_ARRAY(uint64_t, books->site_count);
	death_log_flush(&books->log);
	add_weights(&books->log.rows, weights);
	add_weights(&books->deaths.shapes, weights);
	for (uint32_t site = 1; site < books->site_count; site++)
		weights[site] += books->accounts[site].live.bytes +
				 books->accounts[site].live.count * CALL_WEIGHT_BYTES;
	// Blocks of an image that has left are in neither; whatever was ever live has at least its own peak.
	for (uint32_t site = 1; site < books->site_count; site++)
		weights[site] = GREATER(weights[site], books->accounts[site].own_peak_bytes);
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

static void add_account(struct account *sum, struct account *part, const struct gauge *total)
{
	account_settle(sum, total->peak_bytes);
	account_settle(part, total->peak_bytes);
	amount_add(&sum->live, part->live);
	amount_add(&sum->at_peak, part->at_peak);
	// The parts' peaks need not have coincided, so the sum's is only known to be at least these.
	raise_to(&sum->own_peak_bytes,
		 GREATER(part->own_peak_bytes, GREATER(sum->live.bytes, sum->at_peak.bytes)));
}

/// Works in place, since a site's new number is never above its old one. Returns the new numbers.
static uint32_t *move_accounts(struct books *books, site_mover *move, void *context)
{
	uint32_t old_count = books->site_count, *new_sites = NEW_ARRAY(uint32_t, old_count);
	SCOPED(array) __typeof__(books->origins) old_origins = books->origins;
	books->origins = (__typeof__(books->origins)){ 0 };
	array_extend(&books->origins, 1);
	map_free(&books->origin_index);
	map_free(&books->site_index);
	for (uint32_t node = 0; node < books->trie.count; node++)
		books->trie.nodes[node].site = 0;
	books->site_count = 1;

	for (uint32_t old = 1; old < old_count; old++) {
		struct account account = books->accounts[old];
		struct origin origin = old_origins.items[account.origin];
		bool coarse = books->coarse[old];
		double variance = books->variances[old];
		books->coarse[old] = false;
		books->variances[old] = 0;

		uint32_t node = move(context, account.node, &origin);
		uint32_t site = new_sites[old] = books_site(books, node, books_origin(books, origin));
		add_account(&books->accounts[site], &account, &books->totals[origin.resource]);
		books->coarse[site] |= coarse;
		books->variances[site] += variance;
	}
	return new_sites;
}

static void move_resizes(struct books *books, const uint32_t *new_sites)
{
	SCOPED(array) __typeof__(books->resizes) old = books->resizes;
	books->resizes = (__typeof__(books->resizes)){ 0 };
	array_extend(&books->resizes, 1);
	map_free(&books->resize_index);
	ROWS_EACH(part, &old) {
		struct resize *sum =
			books_resize(books, new_sites[part->from_site], new_sites[part->to_site]);
		sum->count += part->count;
		sum->moved_count += part->moved_count;
		sum->copied_bytes += part->copied_bytes;
		sum->grown_bytes += part->grown_bytes;
	}
}

static void move_blocks(struct image *image, const uint32_t *new_sites, uint16_t version)
{
	for (unsigned resource = 0; resource < MAX_RESOURCES; resource++)
		if (resource == RESOURCE_HEAP || image->tables[resource])
			live_table_renumber(image_table(image, resource), new_sites, version);
}

void regroup_sites(struct collector *collector, site_mover *move, void *context)
{
	struct books *books = collector->books;
	SCOPED(memory) uint32_t *new_sites = move_accounts(books, move, context);
	deaths_absorb(&books->deaths, &books->log, &books->calendar, books->site_count, new_sites);
	move_resizes(books, new_sites);
	usage_renumber(collector, new_sites);
	leak_checks_renumber(collector, new_sites);
	heap_copies_renumber(collector, new_sites);
	archive_renumber_sites(watch_archive(collector->watch), new_sites);

	uint16_t version = (uint16_t)(collector->renumbering_count++ % UINT16_MAX + 1); // New regions have 0.
	ARRAY_EACH(image, &collector->family.images)
		move_blocks(*image, new_sites, version);
	if (collector->family.system)
		move_blocks(collector->family.system, new_sites, version);
	ARRAY_EACH(leftover, &collector->profile->leftovers)
		leftover->site = new_sites[leftover->site];
	ARRAY_EACH(bequest, &collector->family.bequests)
		move_blocks(bequest->tables, new_sites, version);
	ARRAY_EACH(entry, &collector->readers) {
		struct reader *reader = *entry;
		for (size_t slot = 0; slot < SITE_SLOT_COUNT; slot++)
			if (reader->sites[slot])
				reader->sites[slot] = new_sites[reader->sites[slot]];
		reader->resizing.site = new_sites[reader->resizing.site];
		memset(reader->origins, 0, sizeof reader->origins);
	}
}
