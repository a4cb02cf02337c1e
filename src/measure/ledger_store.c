/// Keeps a bounded number of ledgers, which divide resident memory by cause, for the profile.
#include "measure/ledger_store.h"

#include "base/macros.h"
#include "base/scope.h"

enum {
	MAX_ENDS = 64
};

void ledger_store_free(struct ledger_store *store)
{
	ARRAY_EACH(attribution, &store->attributions)
		attribution_free(*attribution);
	array_free(&store->attributions);
}

static void remove_attribution(struct ledger_store *store, struct attribution **attribution)
{
	attribution_free(*attribution);
	*attribution = store->attributions.items[--store->attributions.count];
}

void ledger_store_add(struct ledger_store *store, struct attribution *attribution)
{
	array_add(&store->attributions, attribution);
	if (attribution->ledger.occasion != OCCASION_END)
		return;
	size_t end_count = 0;
	struct attribution **least = NULL;
	ARRAY_EACH(known, &store->attributions) {
		if ((*known)->ledger.occasion != OCCASION_END)
			continue;
		end_count++;
		if (!least || ledger_total(&(*known)->ledger) < ledger_total(&(*least)->ledger))
			least = known;
	}
	if (end_count > MAX_ENDS)
		remove_attribution(store, least);
}

void ledger_store_forget_peak(struct ledger_store *store)
{
	for (size_t i = store->attributions.count; i--;)
		if (store->attributions.items[i]->ledger.occasion == OCCASION_PEAK)
			remove_attribution(store, &store->attributions.items[i]);
}

void ledger_store_forget_moment(struct ledger_store *store, uint64_t time)
{
	for (size_t i = store->attributions.count; i--;) {
		const struct ledger *ledger = &store->attributions.items[i]->ledger;
		if (ledger->occasion == OCCASION_MOMENT && ledger->time == time)
			remove_attribution(store, &store->attributions.items[i]);
	}
}

void ledger_store_renumber_sites(struct ledger_store *store, const uint32_t *new_sites)
{
	ARRAY_EACH(attribution, &store->attributions) {
		ARRAY_EACH(site_rss, &(*attribution)->site_rss_rows)
			site_rss->site = new_sites[site_rss->site];
		ARRAY_EACH(tile, &(*attribution)->tiles)
			tile->site = tile->site ? new_sites[tile->site] : 0;
		ARRAY_EACH(item, &(*attribution)->items.rows)
			item->site = item->site ? new_sites[item->site] : 0;
	}
}

void ledger_store_renumber_processes(struct ledger_store *store, const uint32_t *new_processes)
{
	ARRAY_EACH(attribution, &store->attributions)
		(*attribution)->ledger.process = new_processes[(*attribution)->ledger.process];
}

/// By site, and then by ledger. There can be a million rows, so this is a counting sort.
static void save_site_rss(const struct ledger_store *store, uint32_t first_ledger, struct profile *profile)
{
	SCOPED(array) ARRAY(uint32_t) starts = { 0 };
	ARRAY_EACH(attribution, &store->attributions) {
		ARRAY_EACH(site_rss, &(*attribution)->site_rss_rows) {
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
	for (uint32_t i = 0; i < store->attributions.count; i++) {
		ARRAY_EACH(site_rss, &store->attributions.items[i]->site_rss_rows) {
			struct site_rss *row = &rows[starts.items[site_rss->site]++];
			*row = *site_rss;
			row->ledger = first_ledger + i;
		}
	}
}

void ledger_store_save(const struct ledger_store *store, struct profile *profile)
{
	save_site_rss(store, (uint32_t)profile->ledgers.count, profile);
	ARRAY_EACH(entry, &store->attributions) {
		const struct attribution *attribution = *entry;
		uint32_t ledger = (uint32_t)array_add(&profile->ledgers, attribution->ledger);
		ARRAY_EACH(item, &attribution->items.rows) {
			struct ledger_item row = *item;
			row.ledger = ledger;
			row.name = profile_intern(profile,
						  string_pool_text(&attribution->items.names, item->name));
			array_add(&profile->ledger_items, row);
		}
		ARRAY_EACH(tile, &attribution->tiles) {
			size_t row = array_add(&profile->tiles, *tile);
			profile->tiles.items[row].heap += (uint32_t)profile->heaps.count;
		}
		ARRAY_EACH(heap, &attribution->heaps) {
			size_t row = array_add(&profile->heaps, *heap);
			profile->heaps.items[row].ledger = ledger;
		}
	}
}
