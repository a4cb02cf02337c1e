/// Moves every site to a new stack and thread, and adds up those that then coincide.
#pragma once

#include "collect/state.h"

/// Says what becomes of a site: it may change the origin, and returns the node in `books->trie`.
typedef uint32_t site_mover(void *context, uint32_t old_node, struct origin *origin);

/// Brings everything that holds a site's number up to date. Copies of a live table must be `heap_copy`s.
void sites_renumber(struct collector *collector, site_mover *move, void *context);

/// What each site has allocated, in bytes, with each call counted as some more. The caller frees it.
uint64_t *site_weights(const struct collector *collector);

/// The lowest weight that at most `wanted` of the weights exceed.
uint64_t weight_threshold(const uint64_t *weights, size_t count, size_t wanted);
