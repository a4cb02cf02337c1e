/// Keeps a bit for each block that is an object of a garbage-collected runtime.
#include "graph/managed/object_set.h"

#include "base/memory.h"

static size_t first_block_from(const struct block_index *index, uint64_t address)
{
	size_t low = 0, high = index->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (index->blocks[middle].start >= address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void object_set_seal(struct object_set *set, const struct block_index *index)
{
	set->index = index;
	set->bits = NEW_ARRAY(uint64_t, index->count / 64 + 1);
	ARRAY_EACH(range, &set->ranges)
		for (size_t i = first_block_from(index, range->start);
		     i < index->count && index->blocks[i].start < range->end; i++)
			set->bits[i / 64] |= UINT64_C(1) << i % 64;
	array_free(&set->ranges);
}

void drop_object_set(struct object_set *set)
{
	array_free(&set->ranges);
	free(set->bits);
}

void object_set_note_inherited(const struct object_set *set, struct traversal *traversal)
{
	for (const struct graph_block *block = set->index->blocks;
	     block < set->index->blocks + set->index->count; block++) {
		if (block->is_inherited && object_set_has(set, block)) {
			traversal_note(traversal, "holders_inherited",
				       "Which of a forked child's small R or Julia objects are its own is "
				       "estimated from the samples next to them.");
			return;
		}
	}
}

void object_set_follow_registers(const struct object_set *set, struct traversal *traversal,
				 const struct stopped_process *stopped)
{
	ARRAY_EACH(thread, &stopped->threads) {
		SCOPED(memory)
		char *name = string_format("[stack of %.*s]", (int)sizeof thread->name, thread->name);
		traversal_root(traversal, (struct root_name){ PATH_STACK, name });
		for (size_t i = 0; thread->is_stopped && i < SCAN_REGISTER_WORDS; i++)
			if (object_set_find(set, thread->registers[i]))
				traversal_follow(traversal, thread->registers[i], (struct target){ 0 });
	}
}

void object_set_follow_rest(const struct object_set *set, struct traversal *traversal)
{
	traversal_root(traversal, (struct root_name){ PATH_MAPPING, "[garbage, or holder unknown]" });
	for (size_t i = 0; i < set->index->count; i++)
		if (object_set_has(set, &set->index->blocks[i]))
			traversal_follow(traversal, set->index->blocks[i].start, (struct target){ 0 });
}
