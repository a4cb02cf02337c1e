/// Answers questions about a tree of holders: which holders matter most, what each has, and who has a line's
/// or a type's blocks.
#pragma once

#include "query/heaviest.h"
#include "query/holder_tree.h"

/// A row of the tree's types or holders, or a label, with an amount.
struct held_share {
	uint32_t row;
	struct amount amount;
};

/// The largest first.
struct held_shares {
	struct held_share *items;
	size_t count, capacity;
};

/// Fills the empty `out` with the holders that tell most, the largest first. None lies within another. It
/// goes down through members as long as they have most of their holder, and stops at a collection, since that
/// is what grows. `weights` is by holder; with NULL, what each retains.
void holder_tree_main(const struct holder_tree *tree, const uint64_t *weights, struct weighted_rows *out);
/// The holders whose parent is `holder`, the largest first.
void holder_tree_children(const struct holder_tree *tree, uint32_t holder, struct weighted_rows *out);
/// The end of a holder's path that its parent's lacks, or all of it if it does not go on from that.
const char *holder_tree_step(const struct holder_tree *tree, uint32_t holder);

/// All that a holder retains, by type and by allocating line. Blocks of several types or lines are left out.
void holder_tree_types_of(const struct holder_tree *tree, uint32_t holder, struct held_shares *out);
void holder_tree_places_of(const struct holder_tree *tree, uint32_t holder, struct held_shares *out);
/// What it is full of: a collection's elements, or else its largest type. The row is 0 if that is unknown.
struct held_share holder_tree_main_type(const struct holder_tree *tree, uint32_t holder);

/// The main holders of the blocks of one line, or of the types that `types` marks. Each is one of
/// holder_tree_main() if the blocks lie in any of those.
void holder_tree_holders_of_place(const struct holder_tree *tree, uint32_t place, struct held_shares *out);
void holder_tree_holders_of_types(const struct holder_tree *tree, const bool *types, struct held_shares *out);
/// The types by their bytes, the largest first.
void holder_tree_rank_types(const struct holder_tree *tree, struct weighted_rows *out);
