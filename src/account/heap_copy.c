/// Makes a fixed copy of a process's live blocks for a worker thread to read.
#include "account/heap_copy.h"

#include "base/memory.h"

struct heap_copy *heap_copy_new(struct accounts *accounts, struct address_space *space)
{
	struct heap_copy *copy = NEW(struct heap_copy);
	live_table_share(&space->heap, &copy->blocks);
	copy->site_count = accounts->site_count;
	copy->born_us = space->born_us;
	array_add(&accounts->heap_copies, copy);
	return copy;
}

void heap_copy_free(struct accounts *accounts, struct heap_copy *copy)
{
	if (!copy)
		return;
	array_remove(&accounts->heap_copies, copy);
	live_table_free(&copy->blocks);
	free(copy->new_sites);
	free(copy);
}

uint32_t *heap_copy_sample_bytes(const struct accounts *accounts, const struct heap_copy *copy)
{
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

void heap_copies_renumber(struct accounts *accounts, const uint32_t *new_sites)
{
	bool any_shares = false;
	ARRAY_EACH(entry, &accounts->heap_copies) {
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
	ARRAY_EACH(space, &accounts->spaces)
		live_table_unshare(&(*space)->heap);
}
