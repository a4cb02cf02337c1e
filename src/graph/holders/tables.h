/// The steps that fill the tables of a summary, each in the file of its name.
#pragma once

#include "graph/holders/paths.h"

struct summary {
	struct object_graph *graph;
	struct predecessors predecessors;
	struct dominators dominators;
	struct path_tree paths;
	struct profile *out;
	struct heap_graph *row; ///< In `out`.
	uint32_t *path_rows; ///< By path: the row of `out` that counts its blocks.
	uint32_t *type_rows; ///< By type: its row of `out`, or 0.
};

/// Sets `path_rows`.
void path_table_fill(struct summary *summary);
/// Needs `path_rows` and the predecessors.
void sharers_fill(struct summary *summary);
/// Sets `type_rows`. Afterwards, every block has a type with a name.
void type_table_fill(struct summary *summary);
/// Needs `type_rows`.
void path_table_add_types(struct summary *summary);
void cycle_table_fill(struct summary *summary);

/// Nothing for a block that the process has inherited.
static inline struct amount summary_block_amount(const struct summary *summary, uint32_t block)
{
	const struct graph_block *at = &summary->graph->index->blocks[block];
	return at->is_inherited ? (struct amount){ 0 } : (struct amount){ 1, at->size };
}

static inline text_id summary_text(const struct summary *summary, uint32_t graph_text)
{
	return profile_intern(summary->out, string_pool_text(&summary->graph->texts, graph_text));
}

/// The least value that the `wanted` greatest exceed, or 0 if there are no more than that. Sorts `values`.
uint64_t summary_cutoff(uint64_t *values, size_t count, size_t wanted);
