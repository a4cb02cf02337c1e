/// Gives each node of a heap's graph the path that retains it.
///
/// A node is named by the way on which it was first reached. If nothing else leads to it, its path lies
/// within that of its holder. Otherwise it lies within the path of its dominator, under the same name.
#include "graph/holders/paths.h"

#include "base/memory.h"
#include "graph/holders/list_ends.h"

#include <string.h>

#define ELEMENT "[*]"

enum {
	MAX_PATHS = 1 << 20,
	MAX_DEPTH = 40,
	/// Collections within collections are told apart this far, as in `table[*][*][*]`.
	MAX_NESTED_ELEMENTS = 4,
	LOOK_AHEAD = 16,
};

struct builder {
	const struct object_graph *graph;
	const struct predecessors *predecessors;
	const struct dominators *dominators;
	struct path_tree *out;
	struct map name_rows, path_rows;
	struct map other_ends; ///< From list_ends_find().
	uint32_t element_text;
};

static uint32_t text_of(const struct builder *builder, uint32_t name)
{
	return builder->graph->steps.items[builder->out->names.items[name].step].text;
}

static uint32_t find_repeat(const struct builder *builder, uint32_t before, uint32_t text)
{
	const struct path_name *names = builder->out->names.items;
	int elements = 0;
	for (uint32_t name = before; names[name].before; name = names[name].before) {
		if (text_of(builder, name) != text && text == builder->element_text)
			break;
		if (text_of(builder, name) == text &&
		    (text != builder->element_text || ++elements == MAX_NESTED_ELEMENTS))
			return text == builder->element_text ? before : name;
	}
	return 0;
}

/// `type` is that of the block at the end of the step, or 0. A member that recurs with the same type, as in
/// `head.next.next`, gets the name that it had the first time.
static uint32_t extend_name(struct builder *builder, uint32_t before, uint32_t step_row, uint32_t type)
{
	struct path_tree *out = builder->out;
	const struct step *step = &builder->graph->steps.items[step_row];
	if (step->flags & STEP_LINK)
		out->names.items[before].is_linked = true;
	else if (!step->text && step->all_flags & (STEP_OWNS | STEP_COUNTED) &&
		 !out->names.items[before].owned_type && type != out->names.items[before].type)
		out->names.items[before].owned_type = type;
	if (!step->text || step->flags & STEP_LINK || out->names.items[before].depth == MAX_DEPTH)
		return before;
	uint64_t key = map_pair(before, before ? step->text : step_row);
	uint32_t row = map_get(&builder->name_rows, key);
	if (!row && before && out->names.count >= MAX_PATHS) {
		out->is_cut = true;
		return before;
	}
	if (!row) {
		const struct path_name *earlier = &out->names.items[before];
		row = (uint32_t)array_add(&out->names,
					  { before, step_row, before ? earlier->root_step : step_row, type,
					    .repeats = find_repeat(builder, before, step->text),
					    (uint8_t)(earlier->depth + 1) });
		map_put(&builder->name_rows, key, row);
	}
	if (!out->names.items[row].type)
		out->names.items[row].type = type;
	uint32_t repeats = out->names.items[row].repeats;
	if (!repeats || (out->names.items[repeats].type != type && step->text != builder->element_text))
		return row;
	out->names.items[repeats].is_linked = true;
	return repeats;
}

static uint32_t path_within(struct builder *builder, uint32_t parent, uint32_t name)
{
	struct path_tree *out = builder->out;
	if (out->paths.items[parent].name == name)
		return parent;
	uint32_t row = map_get(&builder->path_rows, map_pair(parent, name));
	if (row)
		return row;
	for (row = parent; row && out->paths.items[row].name != name;)
		row = out->paths.items[row].parent;
	if (!row && out->paths.items[parent].depth == MAX_DEPTH)
		return parent;
	if (parent && builder->path_rows.count >= MAX_PATHS) {
		out->is_cut |= !row;
		return row ? row : parent;
	}
	if (!row)
		row = (uint32_t)array_add(&out->paths,
					  { parent, name, (uint8_t)(out->paths.items[parent].depth + 1) });
	map_put(&builder->path_rows, map_pair(parent, name), row);
	return row;
}

static uint32_t follow_name(struct builder *builder, uint32_t name, uint32_t step, uint32_t type)
{
	return step ? extend_name(builder,
				  follow_name(builder, name, builder->graph->steps.items[step].before, 0),
				  step, type)
		    : name;
}

/// Each member on the way gets a path too.
static uint32_t follow_path(struct builder *builder, uint32_t path, uint32_t step, uint32_t type)
{
	if (!step)
		return path;
	path = follow_path(builder, path, builder->graph->steps.items[step].before, 0);
	return path_within(builder, path,
			   extend_name(builder, builder->out->paths.items[path].name, step, type));
}

/// A pointer from within what the node retains does not share it. Nor does one that has the same path as the
/// first, as when many sessions point to one user.
static bool is_shared(const struct builder *builder, uint32_t node)
{
	const struct object_node *nodes = builder->graph->nodes;
	const struct predecessors *from = builder->predecessors;
	const uint32_t *path_of = builder->out->of_node;
	for (size_t i = from->first[node]; i < from->first[node + 1]; i++) {
		uint32_t source = from->sources[i] & NODE_MASK;
		bool has_same_step = from->sources[i] & EDGE_SAME_STEP ||
				     (source == nodes[node].parent && !nodes[node].step);
		if (source > node ? !dominators_include(builder->dominators, node, source)
				  : !has_same_step || path_of[source] != path_of[nodes[node].parent])
			return true;
	}
	return false;
}

static uint32_t place_node(struct builder *builder, uint32_t row)
{
	const struct object_graph *graph = builder->graph;
	struct path_tree *out = builder->out;
	const struct object_node *node = &graph->nodes[row];
	uint32_t holder = out->of_node[object_graph_owner(graph, node->parent)];
	uint32_t type = node->step && object_node_is_block(node) && graph->states[node->block].evidence
				? graph->states[node->block].type
				: 0;
	if (!is_shared(builder, row))
		return follow_path(builder, holder, node->step, type);
	out->is_shared[row / 64] |= UINT64_C(1) << row % 64;
	const uint32_t other_end = map_get(&builder->other_ends, row);
	return path_within(builder, out->of_node[builder->dominators->nodes[row].parent],
			   other_end ? out->paths.items[out->of_node[other_end]].name
				     : follow_name(builder, out->paths.items[holder].name, node->step, type));
}

struct path_tree path_tree_new(const struct object_graph *graph, const struct predecessors *predecessors,
			       const struct dominators *dominators)
{
	struct path_tree out = { .of_node = pages_new(graph->node_count * sizeof(uint32_t)),
				 .is_shared = NEW_ARRAY(uint64_t, graph->node_count / 64 + 1),
				 .node_count = graph->node_count };
	array_extend(&out.names, 1);
	array_extend(&out.paths, 1);
	struct builder builder = { graph, predecessors, dominators, &out,
				   .other_ends = list_ends_find(graph, predecessors) };
	ARRAY_EACH(step, &graph->steps)
		if (strcmp(string_pool_text(&graph->texts, step->text), ELEMENT) == 0)
			builder.element_text = step->text;
	for (uint32_t node = 1; node < graph->node_count; node++) {
		uint32_t ahead = LESSER(node + LOOK_AHEAD, graph->node_count - 1);
		if (graph->nodes[ahead].step && object_node_is_block(&graph->nodes[ahead]))
			__builtin_prefetch(&graph->states[graph->nodes[ahead].block]);
		__builtin_prefetch(
			&dominators->nodes[predecessors->sources[predecessors->first[ahead]] & NODE_MASK]);
		out.of_node[node] = place_node(&builder, node);
	}
	map_free(&builder.name_rows);
	map_free(&builder.path_rows);
	map_free(&builder.other_ends);
	return out;
}

void drop_path_tree(struct path_tree *paths)
{
	array_free(&paths->names);
	array_free(&paths->paths);
	pages_free(paths->of_node, paths->node_count * sizeof(uint32_t));
	free(paths->is_shared);
}

static void spell(const struct path_tree *paths, const struct object_graph *graph, uint32_t row,
		  struct buffer *out)
{
	const struct path_name *name = &paths->names.items[row];
	if (name->before) {
		spell(paths, graph, name->before, out);
		const struct path_name *before = &paths->names.items[name->before];
		if (before->is_linked && out->count && out->items[out->count - 1] != ']')
			buffer_add_text(out, ELEMENT);
	}
	buffer_add_text(out, string_pool_text(&graph->texts, graph->steps.items[name->step].text));
}

char *path_tree_spell(const struct path_tree *paths, const struct object_graph *graph, uint32_t name)
{
	struct buffer text = { 0 };
	spell(paths, graph, name, &text);
	buffer_add(&text, "", 1);
	return (char *)text.items;
}
