/// Charges each block to the root from which the graph of objects first reached it, or calls it lost.
#include "graph/leaks/from_objects.h"

#include "base/memory.h"

/// By node: a class, above what goes with it.
enum {
	CLASS_SHIFT = 30,
	OWNER_MASK = (1 << CLASS_SHIFT) - 1,
};

/// What hangs directly from such a root is definitely lost.
#define LOST_ROOT ((uint32_t)LEAK_POSSIBLE << CLASS_SHIFT)

static uint32_t verdict_of_root(struct leak_scan *scan, const struct object_graph *graph,
				const struct step *name)
{
	if (name->kind == PATH_LOST)
		return LOST_ROOT;
	enum holder_kind kind = path_kind_is_variable(name->kind) || name->kind == PATH_UNNAMED_GLOBALS
					? HOLDER_GLOBAL
					: HOLDER_MAPPING;
	return (uint32_t)LEAK_REACHABLE << CLASS_SHIFT |
	       (uint32_t)array_add(&scan->holders,
				   { { kind }, string_copy(string_pool_text(&graph->texts, name->text)) });
}

void leak_scan_from_objects(struct leak_scan *scan, const struct object_graph *graph)
{
	uint32_t *verdicts = pages_new(graph->node_count * sizeof *verdicts);
	for (uint32_t row = 1; row < graph->node_count; row++) {
		const struct object_node *node = &graph->nodes[row];
		uint32_t above = verdicts[node->parent];
		if (node->block == NODE_IS_ROOT)
			verdicts[row] = verdict_of_root(scan, graph, &graph->steps.items[node->step]);
		else if (above == LOST_ROOT && object_node_is_block(node))
			verdicts[row] = (uint32_t)LEAK_DEFINITE << CLASS_SHIFT |
					(uint32_t)graph->index->blocks[node->block].site;
		else
			verdicts[row] = above >> CLASS_SHIFT == LEAK_DEFINITE
						? above | LEAK_INDIRECT << CLASS_SHIFT
						: above;
	}
	for (uint32_t i = 0; i < graph->index->count; i++) {
		uint32_t verdict = verdicts[graph->states[i].node];
		leak_scan_count(scan, &graph->index->blocks[i], verdict >> CLASS_SHIFT, verdict & OWNER_MASK);
	}
	pages_free(verdicts, graph->node_count * sizeof *verdicts);
}
