/// Feeds the words of a stopped process to the graph of --leaks, and adds up its classes by site and root.
#include "graph/leaks/leak_scan.h"

#include "base/memory.h"

void drop_leak_scan(struct leak_scan *scan)
{
	ARRAY_EACH(holder, &scan->holders)
		free(holder->name);
	array_free(&scan->holders);
	array_free(&scan->reaches);
	array_free(&scan->constants);
	map_free(&scan->shared_holders);
	map_free(&scan->reach_rows);
	leak_graph_free(scan->graph);
	free(scan->sample_bytes);
}

static struct found_holder describe_root(const struct stopped_process *stopped,
					 const struct root_range *range)
{
	if (range->kind == ROOT_GLOBALS)
		return (struct found_holder){ { HOLDER_GLOBAL,
						stopped->placements.items[range->index].module } };
	if (range->kind == ROOT_POOL)
		return (struct found_holder){ { HOLDER_MAPPING }, string_copy("[pool]") };
	if (range->kind == ROOT_MAPPING)
		return (struct found_holder){ { HOLDER_MAPPING },
					      string_copy(stopped->areas.items[range->index].name) };
	const struct scan_thread *thread = &stopped->threads.items[range->index];
	return (struct found_holder){ { range->kind == ROOT_STACK ? HOLDER_STACK : HOLDER_THREAD_LOCAL },
				      string_copy_n(thread->name, sizeof thread->name) };
}

static uint32_t holder_at(struct leak_scan *scan, const struct root_range *range, uint64_t address)
{
	if (range->kind == ROOT_GLOBALS && scan->holders.count < scan->holder_budget) {
		struct found_holder found = describe_root(scan->stopped, range);
		found.holder.address = address - scan->stopped->placements.items[range->index].bias;
		return (uint32_t)array_add(&scan->holders, found);
	}
	uint64_t key = map_pair(range->kind, range->index);
	if (!map_get(&scan->shared_holders, key))
		map_put(&scan->shared_holders, key,
			1 + (uint32_t)array_add(&scan->holders, describe_root(scan->stopped, range)));
	return map_get(&scan->shared_holders, key) - 1;
}

static void read_root(void *context, const struct root_range *range, struct word_run run)
{
	struct leak_scan *scan = context;
	for (size_t i = 0; i < run.count; i++) {
		uint64_t word = run.words[i], address = run.address + 8 * i;
		uint32_t block = block_index_find(scan->index, word);
		if (block != NO_BLOCK &&
		    !root_is_bin_pointer(scan->stopped, address, word, &scan->index->blocks[block]))
			leak_graph_add_root(scan->graph, word, holder_at(scan, range, address));
	}
}

static void read_block(void *context, uint32_t block, struct word_run run)
{
	struct leak_scan *scan = context;
	scan->has_too_many_pointers |=
		!leak_graph_read_block(scan->graph, block, run.address, run.words, run.count);
}

struct sweep_visitor leak_scan_begin(struct leak_scan *scan, const struct stopped_process *stopped,
				     const struct block_index *index)
{
	ARRAY_EACH(area, &stopped->areas)
		if (area->readable && !area->writable && area->inode)
			array_add(&scan->constants, { area->start, area->end });
	scan->stopped = stopped;
	scan->index = index;
	scan->graph = leak_graph_new(index, &scan->constants);
	return (struct sweep_visitor){ scan, read_block, read_root };
}

static void add_kernel_roots(struct leak_scan *scan)
{
	const char *name = NULL;
	ARRAY_EACH(root, &scan->stopped->kernel_roots) {
		if (block_index_find(scan->index, root->word) == NO_BLOCK)
			continue;
		if (root->holder != name)
			array_add(&scan->holders, { { HOLDER_MAPPING }, string_copy(name = root->holder) });
		leak_graph_add_root(scan->graph, root->word, (uint32_t)scan->holders.count - 1);
	}
}

static void add_registers(struct leak_scan *scan)
{
	for (uint32_t i = 0; i < scan->stopped->threads.count; i++) {
		const struct scan_thread *thread = &scan->stopped->threads.items[i];
		const struct root_range range = { .kind = ROOT_STACK, .index = i };
		if (!thread->is_stopped)
			continue;
		uint32_t holder = holder_at(scan, &range, 0);
		for (size_t word = 0; word < SCAN_REGISTER_WORDS; word++)
			leak_graph_add_root(scan->graph, thread->registers[word], holder);
		// A thread may run on a block, which nothing else points to.
		leak_graph_add_root(scan->graph, thread->stack_pointer, holder);
	}
}

static void hold_collected_objects(struct leak_scan *scan)
{
	if (!scan->sample_bytes)
		return;
	uint32_t holder =
		(uint32_t)array_add(&scan->holders, { { HOLDER_MAPPING }, string_copy("[collected heap]") });
	const struct graph_block *blocks = scan->index->blocks;
	for (const struct graph_block *block = blocks; block < blocks + scan->index->count; block++)
		if (scan->sample_bytes[block->site])
			leak_graph_add_root(scan->graph, block->start, holder);
}

void leak_scan_count(struct leak_scan *scan, const struct graph_block *block, enum leak_class leak_class,
		     uint32_t owner)
{
	scan->live_bytes += block->size;
	if (block->is_inherited)
		return;
	uint64_t key = map_pair(block->site, owner << 2 | leak_class);
	uint32_t row = map_get(&scan->reach_rows, key);
	if (!row) {
		row = 1 + (uint32_t)array_add(&scan->reaches,
					      { block->site, leak_class,
						.holder = leak_class >= LEAK_POSSIBLE ? owner : 0,
						.leader_site = leak_class == LEAK_INDIRECT ? owner : 0 });
		map_put(&scan->reach_rows, key, row);
	}
	amount_add(&scan->reaches.items[row - 1].amount, (struct amount){ 1, block->size });
}

void leak_scan_conclude(struct leak_scan *scan)
{
	if (scan->has_too_many_pointers)
		return;
	add_registers(scan);
	add_kernel_roots(scan);
	hold_collected_objects(scan);
	leak_graph_classify(scan->graph);
	for (uint32_t i = 0, owner; i < scan->index->count; i++) {
		enum leak_class leak_class = leak_graph_class(scan->graph, i, &owner);
		leak_scan_count(scan, &scan->index->blocks[i], leak_class, owner);
	}
	leak_graph_free(TAKE(scan->graph));
}
