#include "collect/accounts/heap_copy.h"

#include "base/memory.h"
#include "collect/state.h"

struct heap_copy *heap_copy_new(struct collector *collector, struct image *image)
{
	struct heap_copy *copy = NEW(struct heap_copy);
	live_table_share(&image->heap, &copy->blocks);
	copy->site_count = collector->accounts->site_count;
	copy->born_us = image->born_us;
	array_add(&collector->heap_copies, copy);
	return copy;
}

void heap_copy_free(struct collector *collector, struct heap_copy *copy)
{
	if (!copy)
		return;
	ARRAY_EACH(known, &collector->heap_copies)
		if (*known == copy)
			*known = collector->heap_copies.items[--collector->heap_copies.count];
	if (!collector->heap_copies.count)
		array_free(&collector->heap_copies);
	live_table_free(&copy->blocks);
	free(copy->new_sites);
	free(copy);
}

uint32_t *heap_copy_sample_bytes(const struct collector *collector, const struct heap_copy *copy)
{
	const struct accounts *accounts = collector->accounts;
	bool any = false;
	ARRAY_EACH(origin, &accounts->origins)
		any |= origin->sample_bytes != 0;
	if (!any)
		return NULL;
	uint32_t *sample_bytes = NEW_ARRAY(uint32_t, copy->site_count);
	for (uint32_t site = 1; site < copy->site_count; site++)
		sample_bytes[site] = accounts->sites[heap_copy_site(copy, site)].sample_bytes;
	return sample_bytes;
}

void heap_copies_renumber(struct collector *collector, const uint32_t *new_sites)
{
	bool any_shares = false;
	ARRAY_EACH(entry, &collector->heap_copies) {
		struct heap_copy *copy = *entry;
		uint32_t *composed = NEW_ARRAY(uint32_t, copy->site_count);
		for (uint32_t site = 1; site < copy->site_count; site++)
			composed[site] = new_sites[heap_copy_site(copy, site)];
		any_shares |= !copy->new_sites;
		free(copy->new_sites);
		copy->new_sites = composed;
	}
	if (!any_shares)
		return;
	// Renumbering changes regions in place, so the tables must first stop sharing any with the copies.
	ARRAY_EACH(image, &collector->tree.images)
		live_table_unshare(&(*image)->heap);
	ARRAY_EACH(fork_snapshot, &collector->tree.fork_snapshots)
		live_table_unshare(&fork_snapshot->tables->heap);
}
