#include "collect/resident/archive.h"

#include "base/macros.h"
#include "base/scope.h"

enum {
	MAX_ENDS = 64
};

void archive_free(struct archive *archive)
{
	ARRAY_EACH(inventory, &archive->inventories)
		inventory_free(*inventory);
	array_free(&archive->inventories);
}

static void remove_inventory(struct archive *archive, struct inventory **inventory)
{
	inventory_free(*inventory);
	*inventory = archive->inventories.items[--archive->inventories.count];
}

void archive_add(struct archive *archive, struct inventory *inventory)
{
	array_add(&archive->inventories, inventory);
	if (inventory->ledger.occasion != OCCASION_END)
		return;
	size_t end_count = 0;
	struct inventory **least = NULL;
	ARRAY_EACH(known, &archive->inventories) {
		if ((*known)->ledger.occasion != OCCASION_END)
			continue;
		end_count++;
		if (!least || ledger_total(&(*known)->ledger) < ledger_total(&(*least)->ledger))
			least = known;
	}
	if (end_count > MAX_ENDS)
		remove_inventory(archive, least);
}

void archive_forget_peak(struct archive *archive)
{
	for (size_t i = archive->inventories.count; i--;)
		if (archive->inventories.items[i]->ledger.occasion == OCCASION_PEAK)
			remove_inventory(archive, &archive->inventories.items[i]);
}

void archive_forget_moment(struct archive *archive, uint64_t time)
{
	for (size_t i = archive->inventories.count; i--;) {
		const struct ledger *ledger = &archive->inventories.items[i]->ledger;
		if (ledger->occasion == OCCASION_MOMENT && ledger->time == time)
			remove_inventory(archive, &archive->inventories.items[i]);
	}
}

void archive_renumber_sites(struct archive *archive, const uint32_t *new_sites)
{
	ARRAY_EACH(inventory, &archive->inventories) {
		ARRAY_EACH(site_rss, &(*inventory)->site_rss_rows)
			site_rss->site = new_sites[site_rss->site];
		ARRAY_EACH(tile, &(*inventory)->tiles)
			tile->site = tile->site ? new_sites[tile->site] : 0;
	}
}

void archive_renumber_processes(struct archive *archive, const uint32_t *new_processes)
{
	ARRAY_EACH(inventory, &archive->inventories)
		(*inventory)->ledger.process = new_processes[(*inventory)->ledger.process];
}

/// By site, and then by ledger. They can be a million, so they are counted into place.
static void draw_site_rss(const struct archive *archive, uint32_t first_ledger, struct profile *profile)
{
	SCOPED(array) ARRAY(uint32_t) starts = { 0 };
	ARRAY_EACH(inventory, &archive->inventories) {
		ARRAY_EACH(site_rss, &(*inventory)->site_rss_rows) {
			if (site_rss->site + 2 > starts.count)
				array_extend(&starts, site_rss->site + 2 - starts.count);
			starts.items[site_rss->site + 1]++;
		}
	}
	if (!starts.count)
		return;
	for (size_t site = 1; site < starts.count; site++)
		starts.items[site] += starts.items[site - 1];
	struct site_rss *rows = array_extend(&profile->site_rss_rows, starts.items[starts.count - 1]);
	for (uint32_t i = 0; i < archive->inventories.count; i++) {
		ARRAY_EACH(site_rss, &archive->inventories.items[i]->site_rss_rows) {
			struct site_rss *row = &rows[starts.items[site_rss->site]++];
			*row = *site_rss;
			row->ledger = first_ledger + i;
		}
	}
}

void archive_draw(const struct archive *archive, struct profile *profile)
{
	draw_site_rss(archive, (uint32_t)profile->ledgers.count, profile);
	ARRAY_EACH(entry, &archive->inventories) {
		const struct inventory *inventory = *entry;
		uint32_t ledger = (uint32_t)array_add(&profile->ledgers, inventory->ledger);
		ARRAY_EACH(tile, &inventory->tiles) {
			size_t row = array_add(&profile->tiles, *tile);
			profile->tiles.items[row].heap += (uint32_t)profile->heaps.count;
		}
		ARRAY_EACH(heap, &inventory->heaps) {
			size_t row = array_add(&profile->heaps, *heap);
			profile->heaps.items[row].ledger = ledger;
		}
	}
}
