/// A heap as a graph: its nodes are the blocks, the roots, and the members that have several pointers.
#pragma once

#include "graph/objects/reader.h"

enum {
	TOP_NODE = 0, ///< Stands above all roots.
	NODE_MASK = (1 << 30) - 1,
	/// In `edges`: this is no target, but the source of those that follow.
	EDGE_SOURCE = 1 << 30,
	/// What `block` is for a node that is none.
	NODE_IS_ROOT = GRAPH_MAX_BLOCKS,
	NODE_IS_MEMBER,
	MAX_TYPES = 1 << 22,
};

/// In `edges`: the edge has the step by which its target was first reached.
#define EDGE_SAME_STEP (UINT32_C(1) << 31)

/// Nodes are numbered as they were first reached, so each comes after its `parent`.
struct object_node {
	uint32_t block;
	uint32_t parent;
	uint32_t step; ///< From the nearest node above that is no member. A root's is its name.
};

struct block_state {
	uint32_t node; ///< 0 until it is reached.
	uint32_t type : 22; ///< Below CONTENT_COUNT, the kind of its content.
	uint32_t evidence : 3;
	uint32_t is_deferred : 1; ///< An untyped word points far into it.
	uint32_t is_listed : 1; ///< A reader has found it in a pool, so it may have no site.
	// For the traversal.
	uint32_t is_covered : 1, is_asked : 1, is_weakly_held : 1, is_seen : 1, is_leader : 1;
};

struct step {
	uint32_t before, text;
	uint8_t flags; ///< Its own.
	uint8_t all_flags; ///< With those of the steps before it.
	uint8_t depth;
	/// Of a root's name. The others have PATH_MEMBER.
	uint8_t kind;
	uint32_t file, line;
	/// For the traversal: the node that it has as a member of `member_owner`.
	uint32_t member_owner, member_node;
};

struct object_type_name {
	uint32_t text;
	bool is_counted;
};

/// A pointer back to the first block of something that is lost.
struct closing_edge {
	uint32_t leader, source, step;
};

struct object_graph {
	struct block_index *index;
	struct block_state *states; ///< By block.
	struct object_node *nodes;
	uint32_t node_count, node_capacity;
	/// All edges but those from each node's `parent`.
	uint32_t *edges;
	size_t edge_count, edge_capacity;
	uint64_t pointer_count;

	struct string_pool texts;
	ARRAY(struct step) steps; ///< Row 0 is the empty one.
	ARRAY(struct object_type_name) types; ///< From CONTENT_COUNT on.
	ARRAY(struct closing_edge) closing_edges; ///< At most one for each leader.
	ARRAY(struct note) notes; ///< Their texts are in `texts`.
};

/// Takes over `index`, which `image` has too, and leaves `image` fit only to be freed. `readers` ends with
/// NULL, and the earlier ones are asked first.
struct object_graph *object_graph_new(struct heap_image *image, struct block_index *index,
				      const struct object_reader *const *readers);
/// Gives back the memory of `edges`.
void object_graph_drop_edges(struct object_graph *graph);
void object_graph_free(struct object_graph *graph);
DEFINE_DROP(object_graph)

static inline bool object_node_is_block(const struct object_node *node)
{
	return node->block < NODE_IS_ROOT;
}

/// The node itself, or the block or root of which it is a member.
static inline uint32_t object_graph_owner(const struct object_graph *graph, uint32_t node)
{
	while (graph->nodes[node].block == NODE_IS_MEMBER)
		node = graph->nodes[node].parent;
	return node;
}
