/// The state of one walk over a heap, for the files of this folder. Readers see only reader.h.
#pragma once

#include "graph/objects/object_graph.h"

enum {
	MAX_READERS = 8,
	PENDING_EDGES = 64,
	/// Headers and base classes lie within this much of the start of a block.
	NEAR_START_BYTES = 128,
};

struct open_reader {
	const struct object_reader *reader;
	void *state;
};

/// A block that waits for a reader.
struct __attribute__((packed, aligned(4))) queued_object {
	uint64_t address;
	uint32_t block, count;
	uint32_t layout : 28, reader : 4; ///< A layout of 0 asks who can identify it.
};

struct object_queue {
	struct queued_object *items;
	size_t count, capacity;
};

/// An edge whose target is on its way into the cache.
struct pending_edge {
	uint64_t pointer;
	const struct index_zone *zone;
	struct target target;
	uint32_t source, block;
	uint8_t reader;
	bool is_interior;
};

struct deferred_edge {
	uint64_t pointer;
	uint32_t source;
};

struct traversal {
	struct object_graph *graph;
	struct heap_image *image;
	struct open_reader readers[MAX_READERS];
	uint8_t reader_count, reader; ///< And the one that is being called.

	enum strength strength;
	uint32_t first_node; ///< Those before it were reached at an earlier strength.
	uint32_t scanned_count; ///< Of the nodes whose remaining words have been followed.
	uint32_t member_budget, root_budget;
	uint32_t source; ///< The node that is being visited. TOP_NODE for a root that has no node yet.
	uint32_t root_step;
	uint32_t last_source; ///< In the graph's `edges`.
	struct object_queue queue;
	struct pending_edge pending[PENDING_EDGES];
	size_t pending_count;
	ARRAY(struct deferred_edge) deferred; ///< See traversal_follow_deferred().
	struct map step_rows, type_rows, root_nodes, closing_rows;
	struct map leader_references; ///< By block; see `reference_count` of an object.
};

/// Starts the next strength.
void traversal_begin(struct traversal *traversal, enum strength strength);
/// Follows all that the pointers so far lead to.
void traversal_finish(struct traversal *traversal);
/// Follows the untyped words that point far into a block, and that have been put off. Those of mappings wait
/// until the leaders of what is unreached are known, and then hold only a leader: any other block has a
/// better claim on it.
void traversal_follow_deferred(struct traversal *traversal);
/// The reader that can tell what the object is, or NULL.
const struct open_reader *traversal_identify(struct traversal *traversal, struct object *object);

/// untyped_roots.c: follows the words in the roots of the present strength that no reader has taken.
void traversal_add_untyped_roots(struct traversal *traversal);
/// unreached.c: gives every block that is left a root, which says that it is lost or garbage.
void traversal_add_unreached(struct traversal *traversal);
/// listed_objects.c: replaces the graph's index by one that has the readers' objects, and makes its `states`.
void traversal_list_objects(struct traversal *traversal);
