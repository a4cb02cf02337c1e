/// Resources that are ranges of addresses, such as mappings, which later calls can trim, split, move or
/// replace.
///
/// Each range is a block in the live table of its resource. A piece that is cut off is freed with its bytes
/// and a count of 0, so a range counts once, and once more for each hole that splits it.
#pragma once

#include "account/blocks.h"

enum range_action {
	RANGE_MAP, ///< Replaces whatever was there.
	RANGE_UNMAP,
	RANGE_MOVING, ///< Before an `mremap`, with the range that it releases if it succeeds.
	RANGE_MOVED, ///< After it has succeeded, with the new range.
};

struct range_change {
	enum range_action action;
	uint64_t start, bytes;
	/// For a new range: a site of this resource with its stack, or 0 to record none. The range's own site
	/// has `entry` as its entry point, or after a move the entry point that the range had before.
	uint32_t site;
	text_id entry;
};

void ranges_change(struct actor actor, unsigned resource, struct range_change change);
void ranges_free(struct address_space *space);
