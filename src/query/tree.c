/// Builds the pruned call tree of a query.
#include "query/tree.h"

#include "base/memory.h"

static bool add_branch(const struct branch *branch, void *context)
{
	struct tree *tree = context;
	uint32_t row = (uint32_t)tree->nodes.count, parent = row ? row - 1 : 0;
	while (parent && tree->nodes.items[parent].depth >= branch->depth)
		parent = tree->nodes.items[parent].parent;
	array_add(&tree->nodes, { branch->label, branch->depth, branch->joined_count, parent, row + 1 });
	return true;
}

struct tree *tree_new(const struct query *query, const struct tree_options *options)
{
	struct tree *tree = NEW(struct tree);
	SCOPED(memory) uint32_t *branch_of = walk_tree_mapped(query, options, add_branch, tree);
	struct tree_node *nodes = tree->nodes.items;
	ARRAY_EACH(site, &query->sites) {
		uint32_t node = stacks_node_of(query->stacks, *site);
		node = stacks_end(query->stacks, node, options->fold_wrappers).node;
		// A site without weight may still have blocks of no size, or an uncertainty.
		struct tree_node *branch = &nodes[branch_of[node]];
		query_add(query, *site, branch_of[node] || !node ? &branch->self : &branch->total);
	}
	for (size_t row = tree->nodes.count; row--;) {
		value_add(&nodes[row].total, &nodes[row].self);
		struct tree_node *parent = &nodes[nodes[row].parent];
		if (row)
			value_add(&parent->total, &nodes[row].total);
		parent->end = GREATER(parent->end, nodes[row].end);
	}
	return tree;
}

void tree_free(struct tree *tree)
{
	if (tree)
		array_free(&tree->nodes);
	free(tree);
}
