/// Follows the pointers among a process's heap blocks, to find which are still reachable.
///
/// Memory is shown to it once, in the order of addresses, so it needs no copy: 32 bytes for each block, 4 for
/// each pointer, and a thirty-second of the addresses at which small blocks lie.
#pragma once

#include "account/live_table.h"
#include "base/address_ranges.h"
#include "profile/profile.h"

enum {
	GRAPH_MAX_BLOCKS = 1 << 30,
	GRAPH_SIZE_BITS = 42,
};

struct graph_block {
	uint64_t start : 63, is_inherited : 1;
	uint64_t size : GRAPH_SIZE_BITS, site : 64 - GRAPH_SIZE_BITS;
};

struct graph;

/// `constants` are the sorted ranges in which tables of virtual functions may lie, and must outlive the
/// result. NULL if there are too many blocks.
struct graph *graph_new(const struct live_table *table, uint64_t born_us,
			const struct address_ranges *constants);
void graph_free(struct graph *graph);
DEFINE_DROP(graph)

/// Sorted, and none overlaps the next.
const struct graph_block *graph_blocks(const struct graph *graph, size_t *count);

/// Shows it `count` words of a block, from `address` on. Calls must come in the order of addresses.
/// False once there are too many pointers.
bool graph_read_block(struct graph *graph, uint32_t block, uint64_t address, const uint64_t *words,
		      size_t count);

/// The block that `word` points to or into, or NULL.
const struct graph_block *graph_target(const struct graph *graph, uint64_t word);
/// `word` must have a target. `holder` is the caller's number, below 2^24, for where it was found.
void graph_add_root(struct graph *graph, uint64_t word, uint32_t holder);

/// After all memory has been shown.
void graph_classify(struct graph *graph);
/// `*owner` is the holder of a block that is not lost, and otherwise the site of its definitely lost block.
enum leak_class graph_class(const struct graph *graph, uint32_t block, uint32_t *owner);
