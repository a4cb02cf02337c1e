/// Merges sites by giving each a new stack or thread, and updates everything that holds a site's number.
#pragma once

#include "account/accounts.h"

/// Says what becomes of a site: it may change the origin, and returns the node in the accounts' trie.
typedef uint32_t site_mover(void *context, uint32_t old_node, struct origin *origin);

/// `numbers` says what else the caller has renumbered; it goes to the observer with its `sites` filled in.
/// own_peaks_update() must have come first. Every copy of a live table must be an address space or a
/// `heap_copy`.
void sites_renumber(struct accounts *accounts, site_mover *move, void *context, struct renumbering numbers);

/// What each site has allocated, in bytes, with each call counted as some more. The caller frees it.
uint64_t *site_weights(struct accounts *accounts);

/// The lowest weight that at most `wanted` of the weights exceed.
uint64_t weight_threshold(const uint64_t *weights, size_t count, size_t wanted);
