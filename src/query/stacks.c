/// Builds the named call stacks of a profile, with inlined functions as frames.
#include "query/stacks.h"

#include "base/memory.h"
#include "query/labels.h"
#include "query/languages.h"

#include <string.h>

static const struct frame_labels *labels_of(const struct stacks *stacks, uint32_t node)
{
	return &stacks->frames.items[node ? stacks->nodes[node].frame : 0];
}

static const struct label *own_label(const struct stacks *stacks, uint32_t node)
{
	const struct frame_labels *labels = labels_of(stacks, node);
	return stacks_label(stacks, stacks->label_ids.items[labels->first + labels->own_count - 1]);
}

/// A stripped library's inner functions are best known by the exported one that called them.
static bool works_for(const struct stacks *stacks, uint32_t node, uint32_t caller)
{
	const struct label *inner = own_label(stacks, node);
	if (!caller || !(inner->flags & LABEL_LIBRARY_INSIDE))
		return false;
	const struct label *outer = own_label(stacks, caller);
	// Equal texts of a profile are one string.
	return !(outer->flags & LABEL_UNNAMED) && outer->module == inner->module;
}

/// Whether the node is an unnamed function that a named allocation function of the same file has called,
/// directly or through others like it. In a stripped program, those are the insides of its own allocator.
static bool is_inside_allocator(const struct stacks *stacks, uint32_t node, const bool *inside)
{
	uint32_t parent = stacks->nodes[node].parent;
	struct label_span own = stacks_frame_labels(stacks, stacks->nodes[node].frame),
			  above = stacks_frame_labels(stacks, stacks->nodes[parent].frame);
	if (!own.count || !above.count)
		return false;
	const struct label *label = stacks_label(stacks, own.items[0]),
			   *caller = stacks_label(stacks, above.items[above.count - 1]);
	return label->flags & LABEL_UNNAMED && label->module == caller->module &&
	       (inside[parent] || (caller->flags & LABEL_WRAPPER && strcasestr(caller->name, "alloc") &&
				   !strchr(caller->name, ':')));
}

struct stacks *stacks_new(const struct profile *profile, const struct stack_options *options)
{
	static const struct stack_options defaults;
	options = options ? options : &defaults;

	struct stacks *stacks = NEW(struct stacks);
	stacks->profile = profile;
	stacks->nodes = profile->nodes.items;
	stacks->node_count = profile->nodes.count;
	labels_choose(stacks, options);
	languages_fold(stacks, options);
	if (options->fold_recursion)
		recursion_fold(stacks);

	uint32_t *own = stacks->own_nodes = NEW_ARRAY(uint32_t, stacks->node_count);
	SCOPED(memory) bool *inside = NEW_ARRAY(bool, stacks->node_count);
	for (uint32_t node = 1; node < stacks->node_count; node++) {
		uint32_t above = own[stacks->nodes[node].parent];
		inside[node] = is_inside_allocator(stacks, node, inside);
		own[node] =
			labels_of(stacks, node)->own_count && !inside[node] && !works_for(stacks, node, above)
				? node
				: above;
	}
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	array_free(&stacks->labels);
	array_free(&stacks->frames);
	array_free(&stacks->label_ids);
	array_free(&stacks->folded_nodes);
	free(stacks->folded_node_of);
	free(stacks->own_nodes);
	free(stacks->script_nodes);
	free(stacks->is_in_import);
	string_pool_free(&stacks->made_names);
	free(stacks);
}

struct stack_end stacks_end(const struct stacks *stacks, uint32_t node, bool fold_wrappers)
{
	uint32_t own = fold_wrappers ? stacks->own_nodes[node] : 0;
	if (own)
		return (struct stack_end){ own, labels_of(stacks, own)->own_count };
	while (node && !labels_of(stacks, node)->count)
		node = stacks->nodes[node].parent;
	return (struct stack_end){ node, labels_of(stacks, node)->count };
}

struct stack_end stacks_caller(const struct stacks *stacks, struct stack_end end)
{
	if (end.count > 1)
		return (struct stack_end){ end.node, end.count - 1 };
	return stacks_end(stacks, stacks->nodes[end.node].parent, false);
}

void stacks_expand(const struct stacks *stacks, struct stack_end end, struct label_list *labels)
{
	labels->count = 0;
	for (; end.count; end = stacks_caller(stacks, end))
		array_add(labels, stacks_innermost(stacks, end));
	for (size_t low = 0, high = labels->count; low + 1 < high; low++, high--) {
		uint32_t inner = labels->items[low];
		labels->items[low] = labels->items[high - 1];
		labels->items[high - 1] = inner;
	}
}

uint8_t *stacks_mark_nodes(const struct stacks *stacks, const uint8_t *marks, uint8_t root_mark)
{
	const struct profile *profile = stacks->profile;
	SCOPED(memory) uint8_t *frames = NEW_ARRAY(uint8_t, profile->frames.count);
	for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
		struct label_span labels = stacks_frame_labels(stacks, frame);
		for (uint32_t i = 0; i < labels.count; i++)
			frames[frame] |= marks[labels.items[i]] |
					 marks[stacks_label(stacks, labels.items[i])->function];
	}
	uint8_t *nodes = NEW_ARRAY(uint8_t, profile->nodes.count);
	nodes[0] = root_mark;
	for (size_t i = 1; i < profile->nodes.count; i++)
		nodes[i] = nodes[profile->nodes.items[i].parent] | frames[profile->nodes.items[i].frame];
	return nodes;
}
