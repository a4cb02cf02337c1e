/// Follows the pointers among a process's heap blocks, to find which are still reachable.
///
/// Memory is shown to it once, in the order of addresses, so it needs no copy: 16 bytes for each block
/// and 4 for each pointer, beside the index.
#pragma once

#include "base/address_ranges.h"
#include "graph/process/block_index.h"
#include "profile/profile.h"

struct leak_graph;

/// `constants` are the sorted ranges in which tables of virtual functions may lie. They and `index` must
/// outlive the result.
struct leak_graph *leak_graph_new(const struct block_index *index, const struct address_ranges *constants);
void leak_graph_free(struct leak_graph *graph);
DEFINE_DROP(leak_graph)

/// Shows it `count` words of a block, from `address` on. Calls must come in the order of addresses.
/// False once there are too many pointers.
bool leak_graph_read_block(struct leak_graph *graph, uint32_t block, uint64_t address, const uint64_t *words,
			   size_t count);

/// `holder` is the caller's number, below 2^24, for where it was found.
void leak_graph_add_root(struct leak_graph *graph, uint64_t word, uint32_t holder);

/// After all memory has been shown.
void leak_graph_classify(struct leak_graph *graph);
/// `*owner` is the holder of a block that is not lost, and otherwise the site of its definitely lost block.
enum leak_class leak_graph_class(const struct leak_graph *graph, uint32_t block, uint32_t *owner);
