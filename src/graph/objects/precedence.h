/// For a reader whose pointers may lead to any kind of object: it can give way to the readers listed before
/// it, and rank its own roots.
#pragma once

#include "graph/objects/reader.h"

/// Whether any of them reads this process.
bool traversal_has_earlier_reader(const struct traversal *traversal);
/// Whether one of them can tell what lies at `address` in `block`.
bool traversal_is_identified_earlier(struct traversal *traversal, uint64_t address,
				     const struct graph_block *block);
/// For `add_roots`, at a typed strength: follows all that the roots so far lead to, which later roots then
/// neither take nor share. The next pointer needs a new traversal_root().
void traversal_settle(struct traversal *traversal);

/// The object or root that is being visited.
struct traversal_source {
	uint32_t node, root_step;
};

struct traversal_source traversal_source(const struct traversal *traversal);
/// For `add_roots`: the pointers that are followed from now on are those of an earlier source of this rank.
void traversal_return_to(struct traversal *traversal, struct traversal_source source);
/// As traversal_settle(), but the rank goes on.
void traversal_drain(struct traversal *traversal);
