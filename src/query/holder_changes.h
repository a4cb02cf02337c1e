/// Compares the types and holders of two moments or runs, by their names.
#pragma once

#include "query/diff.h"
#include "query/holder_contents.h"

struct held_change {
	const char *name; ///< The type's, or the holder's path.
	struct amount amounts[SIDE_COUNT]; ///< Of a holder, what it retains.
	/// If not 0, that side has no row of this name, and may have had up to this many bytes.
	uint64_t bounds[SIDE_COUNT];
	uint32_t row; ///< In the tree of the side that has more.
};

/// The largest change first.
struct held_changes {
	struct held_change *items;
	size_t count, capacity;
};

/// By how much it grew or shrank.
uint64_t held_change_bytes(const struct held_change *change);
/// These fill the empty `out` with what grew, or with a `sign` of -1 with what shrank.
void types_compare(const struct holder_tree *const trees[SIDE_COUNT], int sign, struct held_changes *out);
/// With `only_main`, it takes the holders as holder_tree_main() does; otherwise nested ones too.
void holders_compare(const struct holder_tree *const trees[SIDE_COUNT], int sign, bool only_main,
		     struct held_changes *out);
