/// Walks a heap breadth first, so that each block is named by its shortest path, and records the edges.
#include "graph/objects/traversal.h"

#include "base/memory.h"

enum {
	/// For each strength. The nodes nearest to the roots get them.
	MEMBER_NODES = 1 << 18,
	ROOT_NODES = 1 << 20,
	LOOK_AHEAD = 8,
	/// Past this many, only the first for each block is kept.
	MANY_DEFERRED = 1 << 20,
};

static uint32_t add_node(struct object_graph *graph, struct object_node node)
{
	graph->nodes[graph->node_count] = node;
	return graph->node_count++;
}

/// The node from which the pointers of `step` leave `owner`.
static uint32_t member_node(struct traversal *traversal, uint32_t owner, uint32_t step)
{
	struct object_graph *graph = traversal->graph;
	if (!step)
		return owner;
	struct step *member = &graph->steps.items[step];
	if (member->member_owner == owner && member->member_node >= traversal->first_node)
		return member->member_node;
	uint32_t parent = member_node(traversal, owner, member->before);
	if (!traversal->member_budget)
		return parent;
	traversal->member_budget--;
	member->member_owner = owner;
	return member->member_node = add_node(graph, (struct object_node){ NODE_IS_MEMBER, parent, step });
}

static void note_closing_edge(struct traversal *traversal, struct closing_edge edge)
{
	struct object_graph *graph = traversal->graph;
	uint32_t row = map_get(&traversal->closing_rows, edge.leader);
	if (!row)
		map_put(&traversal->closing_rows, edge.leader,
			1 + (uint32_t)array_add(&graph->closing_edges, edge));
	else if (!(graph->steps.items[graph->closing_edges.items[row - 1].step].all_flags &
		   (STEP_OWNS | STEP_COUNTED)))
		graph->closing_edges.items[row - 1] = edge;
}

static void add_edge(struct traversal *traversal, uint32_t owner, uint32_t step, uint32_t block)
{
	struct object_graph *graph = traversal->graph;
	struct block_state *state = &graph->states[block];
	if (state->node && state->node < traversal->first_node)
		return;
	if (state->is_leader && state->node && object_node_is_block(&graph->nodes[owner]) &&
	    (state->node != owner || graph->steps.items[step].all_flags & STEP_COUNTED))
		note_closing_edge(traversal, (struct closing_edge){ state->node, owner, step });
	if (state->node == owner)
		return;
	uint32_t source = member_node(traversal, owner, graph->steps.items[step].before);
	if (!state->node) {
		state->node = add_node(graph, (struct object_node){ block, source, step });
		return;
	}
	// An untyped pointer needs no look at its target's node, which would be another cache miss.
	const struct object_node *target = &graph->nodes[state->node];
	bool has_same_step = step && target->step == step;
	if (has_same_step && target->parent == source)
		return;
	if (graph->edge_count + 2 > graph->edge_capacity) {
		traversal_note(traversal, "holders_limit",
			       "The heap has too many pointers, so some memory that is shared is charged to "
			       "one holder.");
		return;
	}
	if (source != traversal->last_source)
		graph->edges[graph->edge_count++] = EDGE_SOURCE | (traversal->last_source = source);
	graph->edges[graph->edge_count++] = state->node | (has_same_step ? EDGE_SAME_STEP : 0);
}

static void queue_visit(struct traversal *traversal, const struct pending_edge *edge)
{
	const struct graph_block *block = &traversal->graph->index->blocks[edge->block];
	struct block_state *state = &traversal->graph->states[edge->block];
	const struct target *target = &edge->target;
	if (target->type)
		traversal_set_type(traversal, block, target->type, target->evidence);
	if (state->is_covered || (!target->layout && !target->is_leaf && state->is_asked))
		return;
	if (target->is_leaf) {
		state->is_covered = true;
		sparse_copy_discard(traversal->image->copy, block->start, graph_block_end(block));
		return;
	}
	if (target->layout) {
		state->is_covered = !target->bytes || target->bytes > block->size / 2;
		uint64_t end = edge->pointer + target->bytes;
		if (!state->is_covered && state->is_asked &&
		    sparse_copy_next_pointer(traversal->image->copy, edge->pointer, end) == end)
			return;
	}
	state->is_asked = true;
	array_add(&traversal->queue,
		  { edge->pointer, edge->block, target->count, target->layout, edge->reader });
}

/// For an untyped word that points far into its block. False if it is not to be followed now.
static bool admit_interior(struct traversal *traversal, const struct pending_edge *edge)
{
	struct block_state *state = &traversal->graph->states[edge->block];
	const enum strength strength = traversal->strength;
	struct object object = { edge->pointer, &traversal->graph->index->blocks[edge->block] };
	const struct open_reader *open =
		state->node || strength == STRENGTH_UNTYPED_GLOBALS || strength == STRENGTH_UNREACHED
			? NULL
			: traversal_identify(traversal, &object);
	if (open && open->reader->ignores_interior)
		return false;
	if (strength != STRENGTH_UNTYPED_GLOBALS && strength != STRENGTH_MAPPINGS)
		return true;
	if (!state->node && (!state->is_deferred || traversal->deferred.count < MANY_DEFERRED))
		array_add(&traversal->deferred, { edge->pointer, edge->source });
	state->is_deferred = true;
	return false;
}

static void enter_pending(struct traversal *traversal)
{
	const struct object_graph *graph = traversal->graph;
	struct pending_edge *const end = traversal->pending + traversal->pending_count;
	for (struct pending_edge *edge = traversal->pending; edge < end; edge++) {
		uint64_t offset = 0;
		edge->block = block_index_find_in(graph->index, edge->zone, edge->pointer, &offset);
		if (edge->block == NO_BLOCK)
			continue;
		edge->is_interior = offset > NEAR_START_BYTES &&
				    traversal->strength >= STRENGTH_UNTYPED_GLOBALS && !edge->target.step &&
				    !edge->target.layout && !edge->target.type;
		__builtin_prefetch(&graph->states[edge->block], 1);
		if (edge->target.layout)
			__builtin_prefetch(&graph->index->blocks[edge->block]);
	}
	for (struct pending_edge *edge = traversal->pending; edge < end; edge++)
		if (edge->block != NO_BLOCK && edge->target.step)
			__builtin_prefetch(&graph->nodes[graph->states[edge->block].node]);
	for (struct pending_edge *edge = traversal->pending; edge < end; edge++) {
		if (edge->block == NO_BLOCK || (edge->is_interior && !admit_interior(traversal, edge)))
			continue;
		add_edge(traversal, edge->source, edge->target.step, edge->block);
		queue_visit(traversal, edge);
	}
	traversal->pending_count = 0;
}

/// Roots of one name are one root, such as a local variable in all threads. Past the budget, so are all.
static uint32_t root_node(struct traversal *traversal)
{
	if (!traversal->root_budget)
		traversal_root(traversal, (struct root_name){ PATH_GLOBAL, "[other variables]" });
	uint32_t node = map_get(&traversal->root_nodes, traversal->root_step);
	if (!node) {
		traversal->root_budget -= traversal->root_budget > 0;
		node = add_node(traversal->graph,
				(struct object_node){ NODE_IS_ROOT, TOP_NODE, traversal->root_step });
		map_put(&traversal->root_nodes, traversal->root_step, node);
	}
	return node;
}

void traversal_follow(struct traversal *traversal, uint64_t pointer, struct target target)
{
	const struct block_index *index = traversal->graph->index;
	const struct index_zone *zone = block_index_zone(index, pointer);
	if (!zone)
		return;
	if (traversal->source == TOP_NODE)
		traversal->source = root_node(traversal);
	__builtin_prefetch(block_index_cell(index, zone, pointer));
	traversal->pending[traversal->pending_count++] =
		(struct pending_edge){ pointer, zone, target, traversal->source,
				       .reader = traversal->reader };
	if (traversal->pending_count == PENDING_EDGES)
		enter_pending(traversal);
}

void traversal_follow_weak(struct traversal *traversal, uint64_t pointer)
{
	uint32_t block = block_index_find(traversal->graph->index, pointer);
	if (block != NO_BLOCK)
		traversal->graph->states[block].is_weakly_held = true;
}

const struct open_reader *traversal_identify(struct traversal *traversal, struct object *object)
{
	for (uint8_t i = 0; i < traversal->reader_count; i++) {
		const struct open_reader *open = &traversal->readers[i];
		struct object guess = *object;
		if (open->reader->identify && open->reader->identify(open->state, traversal, &guess)) {
			*object = guess;
			return open;
		}
	}
	return NULL;
}

static void visit(struct traversal *traversal, const struct queued_object *queued)
{
	struct object_graph *graph = traversal->graph;
	struct block_state *state = &graph->states[queued->block];
	struct object object = { queued->address, &graph->index->blocks[queued->block], queued->layout,
				 queued->count };
	const struct open_reader *open = &traversal->readers[queued->reader];
	if (!object.layout) {
		if (state->is_covered || !(open = traversal_identify(traversal, &object)))
			return;
		state->is_covered = true;
	}
	traversal->source = state->node;
	traversal->reader = (uint8_t)(open - traversal->readers);
	open->reader->visit(open->state, traversal, &object);
}

static void visit_queued(struct traversal *traversal)
{
	const struct object_graph *graph = traversal->graph;
	SCOPED(array) struct object_queue level = { 0 };
	for (enter_pending(traversal); traversal->queue.count; enter_pending(traversal)) {
		struct object_queue spare = level;
		level = traversal->queue;
		traversal->queue = spare;
		traversal->queue.count = 0;
		for (size_t i = 0; i < level.count; i++) {
			const struct queued_object *ahead =
				&level.items[LESSER(i + LOOK_AHEAD, level.count - 1)];
			for (size_t stage = 0; stage < PREFETCH_STAGE_COUNT; stage++)
				sparse_copy_prefetch(
					traversal->image->copy,
					level.items[LESSER(i + (PREFETCH_STAGE_COUNT - stage) * LOOK_AHEAD,
							   level.count - 1)]
						.address,
					(enum prefetch_stage)stage);
			__builtin_prefetch(&graph->states[ahead->block], 1);
			__builtin_prefetch(&graph->index->blocks[ahead->block]);
			visit(traversal, &level.items[i]);
		}
	}
}

/// Follows the words that no reader has taken, in the blocks that have been reached so far.
static void scan_reached(struct traversal *traversal)
{
	const struct object_graph *graph = traversal->graph;
	struct sparse_copy *copy = traversal->image->copy;
	const struct graph_block *blocks = graph->index->blocks;
	for (uint32_t end = graph->node_count; traversal->scanned_count < end; traversal->scanned_count++) {
		const struct object_node *node = &graph->nodes[traversal->scanned_count];
		if (traversal->scanned_count + (PREFETCH_STAGE_COUNT + 1) * LOOK_AHEAD < end) {
			const struct object_node *ahead =
				node + (size_t)(PREFETCH_STAGE_COUNT + 1) * LOOK_AHEAD;
			if (object_node_is_block(ahead))
				__builtin_prefetch(&blocks[ahead->block]);
			for (enum prefetch_stage stage = 0; stage < PREFETCH_STAGE_COUNT; stage++)
				if (object_node_is_block(ahead -= LOOK_AHEAD))
					sparse_copy_prefetch(copy, blocks[ahead->block].start, stage);
		}
		if (!object_node_is_block(node))
			continue;
		traversal->source = traversal->scanned_count;
		const uint64_t block_end = graph_block_end(&blocks[node->block]);
		uint64_t last = 0;
		for (uint64_t at = blocks[node->block].start;
		     (at = sparse_copy_next_pointer(copy, at, block_end)) < block_end; at += 8) {
			uint64_t pointer = sparse_copy_take(copy, at);
			if (pointer != last)
				traversal_follow(traversal, last = pointer, (struct target){ 0 });
		}
	}
}

void traversal_finish(struct traversal *traversal)
{
	visit_queued(traversal);
	while (traversal->strength >= STRENGTH_UNTYPED_GLOBALS &&
	       traversal->scanned_count < traversal->graph->node_count) {
		scan_reached(traversal);
		visit_queued(traversal);
	}
}

void traversal_begin(struct traversal *traversal, enum strength strength)
{
	traversal->strength = strength;
	traversal->first_node = traversal->graph->node_count;
	traversal->member_budget = MEMBER_NODES;
}

void traversal_follow_deferred(struct traversal *traversal)
{
	ARRAY_EACH(edge, &traversal->deferred) {
		struct block_state *state =
			&traversal->graph->states[block_index_find(traversal->graph->index, edge->pointer)];
		if (traversal->strength == STRENGTH_UNREACHED && !state->is_leader)
			continue;
		state->is_leader = false;
		traversal->source = edge->source;
		traversal_follow(traversal, edge->pointer, (struct target){ 0 });
	}
	array_free(&traversal->deferred);
}

static void open_readers(struct traversal *traversal, const struct object_reader *const *readers)
{
	for (; *readers && traversal->reader_count < MAX_READERS; readers++) {
		const struct object_reader *reader = *readers;
		if (!reader->is_present(&traversal->image->code, &KEEP_RULE_LEAST))
			continue;
		SCOPED(memory) void *state = memory_new(1, reader->state_bytes);
		if (!reader->open || reader->open(state, traversal, traversal->image))
			traversal->readers[traversal->reader_count++] =
				(struct open_reader){ reader, TAKE(state) };
		else if (reader->close)
			reader->close(state);
	}
}

static void drop_traversal(struct traversal *traversal)
{
	for (const struct open_reader *open = traversal->readers;
	     open < traversal->readers + traversal->reader_count; open++) {
		if (open->reader->close)
			open->reader->close(open->state);
		free(open->state);
	}
	array_free(&traversal->queue);
	array_free(&traversal->deferred);
	map_free(&traversal->step_rows);
	map_free(&traversal->type_rows);
	map_free(&traversal->root_nodes);
	map_free(&traversal->closing_rows);
	map_free(&traversal->leader_references);
}

/// Room that stays unused costs no memory.
static void reserve_graph(struct object_graph *graph)
{
	graph->node_capacity = (uint32_t)graph->index->count + (STRENGTH_UNREACHED + 1) * MEMBER_NODES +
			       ROOT_NODES + 2 * PATH_KIND_COUNT;
	graph->nodes = pages_new(graph->node_capacity * sizeof *graph->nodes);
	graph->edge_capacity =
		LESSER(2 * (graph->pointer_count + graph->node_capacity), (uint64_t)UINT32_MAX / 2);
	graph->edges = pages_new(graph->edge_capacity * sizeof *graph->edges);
	add_node(graph, (struct object_node){ NODE_IS_ROOT });
}

struct object_graph *object_graph_new(struct heap_image *image, struct block_index *index,
				      const struct object_reader *const *readers)
{
	struct object_graph *graph = NEW(struct object_graph);
	graph->index = index;
	graph->pointer_count = sparse_copy_pointer_count(image->copy);
	array_extend(&graph->steps, 1);
	array_extend(&graph->types, CONTENT_COUNT);
	SCOPED(traversal) struct traversal traversal = { graph, image, .root_budget = ROOT_NODES };
	open_readers(&traversal, readers);
	traversal_list_objects(&traversal);
	reserve_graph(graph);
	for (enum strength strength = 0; strength < STRENGTH_UNREACHED; strength++) {
		traversal_begin(&traversal, strength);
		for (uint8_t i = 0; i < traversal.reader_count; i++) {
			const struct open_reader *open = &traversal.readers[traversal.reader = i];
			traversal_root(&traversal, (struct root_name){ PATH_RUNTIME, "[runtime]" });
			if (open->reader->add_roots)
				open->reader->add_roots(open->state, &traversal, strength);
		}
		if (strength == STRENGTH_INTERIOR)
			traversal_follow_deferred(&traversal);
		traversal_add_untyped_roots(&traversal);
		traversal_finish(&traversal);
	}
	traversal_add_unreached(&traversal);
	return graph;
}

void object_graph_drop_edges(struct object_graph *graph)
{
	pages_free(TAKE(graph->edges), graph->edge_capacity * sizeof *graph->edges);
}

void object_graph_free(struct object_graph *graph)
{
	if (!graph)
		return;
	object_graph_drop_edges(graph);
	pages_free(graph->nodes, graph->node_capacity * sizeof *graph->nodes);
	pages_free(graph->states, (graph->index->count + 1) * sizeof *graph->states);
	block_index_free(graph->index);
	string_pool_free(&graph->texts);
	array_free(&graph->steps);
	array_free(&graph->types);
	array_free(&graph->closing_edges);
	array_free(&graph->notes);
	free(graph);
}
