/// Lets a reader whose pointers may lead to any kind of object give way to the readers listed before it.
#pragma once

#include "graph/objects/reader.h"

/// Whether any of them reads this process.
bool traversal_has_earlier_reader(const struct traversal *traversal);
/// Whether one of them can tell what lies at `address` in `block`.
bool traversal_is_identified_earlier(struct traversal *traversal, uint64_t address,
				     const struct graph_block *block);
