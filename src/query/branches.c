/// Finds the branches of a call tree by their names in another query or profile.
#include "query/branches.h"

#include "base/memory.h"
#include "query/diff.h"
#include "query/stack_map.h"

#include <string.h>
#include <xxhash.h>

/// In a position: the stack has left the known branches, and this was the last one that it was in.
#define STRAYED (UINT32_C(1) << 31)

/// Follows stacks through numbered branches, of which 0 is the root.
struct follower {
	const struct stacks *stacks;
	const struct tree_options *options;
	struct map children; ///< From a branch and a key.
	uint32_t *keys; ///< By label; 0 until needed.
	struct stack_map top_down;
};

static void drop_follower(struct follower *follower)
{
	map_free(&follower->children);
	free(follower->keys);
	drop_stack_map(&follower->top_down);
}

uint32_t label_key(const struct label *label, enum key_kind kind)
{
	if (kind == KEY_NAME)
		return (uint32_t)XXH3_64bits(label->name, function_stem_length(label->name));
	uint64_t seed = XXH3_64bits_withSeed(label->file, strlen(label->file),
					     kind == KEY_LINE ? label->line + 1 : 0);
	return (uint32_t)XXH3_64bits_withSeed(label->name, strlen(label->name), seed);
}

static uint32_t step(void *context, uint32_t position, uint32_t label)
{
	struct follower *follower = context;
	if (position & STRAYED)
		return position;
	uint32_t *key = &follower->keys[label];
	if (!*key)
		*key = label_key(stacks_label(follower->stacks, label), tree_key_kind(follower->options));
	uint32_t child = map_get(&follower->children, map_pair(position, *key));
	return child ? child : position | STRAYED;
}

static void follower_start(struct follower *follower)
{
	follower->keys = NEW_ARRAY(uint32_t, follower->stacks->labels.count);
	follower->top_down = (struct stack_map){ follower->stacks, step, follower };
}

/// The deepest branch that a site's stack passes through.
static uint32_t follow(struct follower *follower, uint32_t site)
{
	const struct stacks *stacks = follower->stacks;
	struct stack_end end =
		stacks_end(stacks, stacks_node_of(stacks, site), follower->options->fold_wrappers);
	if (!follower->options->bottom_up)
		return end.count ? stack_map_follow(&follower->top_down, end) & ~STRAYED : 0;
	uint32_t position = 0;
	for (; end.count && !(position & STRAYED); end = stacks_caller(stacks, end))
		position = step(follower, position, stacks_innermost(stacks, end));
	return position & ~STRAYED;
}

void query_keep_branch(struct query *query, const struct tree_options *options,
		       const struct branch_path *path)
{
	if (!path->count)
		return;
	SCOPED(follower) struct follower follower = { query->stacks, options };
	for (uint32_t i = 0; i < path->count; i++)
		map_put(&follower.children, map_pair(i, path->items[i]), i + 1);
	follower_start(&follower);
	size_t kept = 0;
	ARRAY_EACH(site, &query->sites)
		if (follow(&follower, *site) == path->count)
			query->sites.items[kept++] = *site;
	query->sites.count = kept;
	query->filtered = true;
}

struct value *tree_values_in(const struct tree *tree, const struct stacks *stacks,
			     const struct tree_options *options, const struct query *other)
{
	const struct tree_node *nodes = tree->nodes.items;
	SCOPED(follower) struct follower follower = { other->stacks, options };
	for (uint32_t row = 1; row < tree->nodes.count; row++) {
		if (nodes[row].joined_count)
			continue;
		uint32_t key = label_key(stacks_label(stacks, nodes[row].label), tree_key_kind(options));
		map_put(&follower.children, map_pair(nodes[row].parent, key), row);
	}
	follower_start(&follower);

	struct value *values = NEW_ARRAY(struct value, tree->nodes.count);
	ARRAY_EACH(site, &other->sites) {
		struct value value = { 0 };
		query_add(other, *site, &value);
		if (value.amount.count || value.amount.bytes || value.estimated)
			value_add(&values[follow(&follower, *site)], &value);
	}
	for (size_t row = tree->nodes.count; --row;)
		value_add(&values[nodes[row].parent], &values[row]);
	return values;
}
