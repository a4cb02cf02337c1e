/// A copy of the first words of the small blocks, with a table that finds those blocks by address. A free
/// list of millions of blocks in a random order is followed ten times faster through it than through the
/// process.
#pragma once

#include "inspect/heap/walker.h"

enum {
	LINK_TABLE_MAX_BYTES = MIN_CHUNK_BYTES + FAST_BIN_COUNT * CHUNK_HEADER_BYTES
};

struct link_table;

/// For the blocks that the walk has now, of up to LINK_TABLE_MAX_BYTES. The walk must not change while it is
/// used.
struct link_table *link_table_new(struct walker *walker);
void link_table_free(struct link_table *table);
/// False unless one of those blocks starts there.
bool link_table_find(const struct link_table *table, uint64_t start, size_t *index, uint64_t *link);
