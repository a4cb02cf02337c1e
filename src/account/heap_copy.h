/// An address space's live blocks as of one instant, for a worker thread to read while the recording goes on.
///
/// Only the thread that enters events calls these functions. The copy never changes, not even when sites are
/// renumbered: its blocks keep their old numbers, and heap_copy_site() says what has become of them.
#pragma once

#include "account/address_space.h"

struct heap_copy {
	struct live_table blocks; ///< Any thread may read it.
	uint32_t site_count; ///< Its blocks' sites are below this.
	uint64_t born_us; ///< Of the address space: older blocks were inherited.

	uint32_t *new_sites; ///< Private. NULL until the first renumbering.
};

/// Takes time in proportion to the table's regions. While it is held, each region that is added to is copied
/// once.
struct heap_copy *heap_copy_new(struct accounts *accounts, struct address_space *space);
/// Accepts NULL. No worker may be reading it.
void heap_copy_free(struct accounts *accounts, struct heap_copy *copy);

/// The present number of a site of the copy.
static inline uint32_t heap_copy_site(const struct heap_copy *copy, uint32_t site)
{
	return copy->new_sites ? copy->new_sites[site] : site;
}

/// For each site of the copy, its `sample_bytes`; NULL if no site is sampled. The caller frees it.
uint32_t *heap_copy_sample_bytes(const struct accounts *accounts, const struct heap_copy *copy);

/// For sites_renumber(), before it changes any table.
void heap_copies_renumber(struct accounts *accounts, const uint32_t *new_sites);
