/// Joins the objects in runtimes' pools with the recorded blocks, into the one list that the graph uses.
#include "base/memory.h"
#include "graph/objects/traversal.h"

enum {
	IS_LISTED = 0x80 ///< Is added to the content of an object that a reader has listed.
};

static int compare_starts(const void *left, const void *right)
{
	uint64_t a = ((const struct graph_block *)left)->start,
		 b = ((const struct graph_block *)right)->start;
	return COMPARE(a, b);
}

static void sort_objects(struct graph_blocks *objects)
{
	for (size_t i = 1; i < objects->count; i++)
		if (objects->items[i].start < objects->items[i - 1].start) {
			array_sort(objects, compare_starts);
			return;
		}
}

/// NULL if there would be too many. `contents` gets those of the result's blocks.
static struct block_index *merge_blocks(const struct block_index *old, const uint8_t *old_contents,
					const struct graph_blocks *objects, uint8_t *contents)
{
	struct block_index *index = block_index_new(old->count + objects->count);
	size_t next = 0;
	uint64_t objects_end = 0;
	for (size_t i = 0; index && i <= objects->count; i++) {
		uint64_t start = i < objects->count ? objects->items[i].start : UINT64_MAX;
		for (; next < old->count && old->blocks[next].start < start &&
		       graph_block_end(&old->blocks[next]) <= start;
		     next++) {
			if (old->blocks[next].start < objects_end)
				continue;
			contents[index->count] = old_contents[next];
			block_index_add(index, old->blocks[next]);
		}
		if (i == objects->count)
			break;
		struct graph_block object = objects->items[i];
		objects_end = GREATER(objects_end, graph_block_end(&object));
		if (next < old->count && old->blocks[next].start < graph_block_end(&object)) {
			object.is_inherited = old->blocks[next].is_inherited;
			object.site = object.site ? object.site : old->blocks[next].site;
		} else if (next) {
			// An object that was not recorded is most likely as old as the last block before it.
			object.is_inherited = old->blocks[next - 1].is_inherited;
		}
		contents[index->count] = CONTENT_MIXED | IS_LISTED;
		block_index_add(index, object);
	}
	if (index)
		block_index_seal(index);
	return index;
}

void traversal_list_objects(struct traversal *traversal)
{
	struct object_graph *graph = traversal->graph;
	SCOPED(array) struct graph_blocks objects = { 0 };
	for (const struct open_reader *open = traversal->readers;
	     open < traversal->readers + traversal->reader_count; open++)
		if (open->reader->list_objects)
			open->reader->list_objects(open->state, &objects);
	sort_objects(&objects);

	const uint8_t *contents = sparse_copy_contents(traversal->image->copy);
	SCOPED(memory) uint8_t *merged_contents = NULL;
	if (objects.count) {
		merged_contents = NEW_ARRAY(uint8_t, graph->index->count + objects.count);
		struct block_index *merged = merge_blocks(graph->index, contents, &objects, merged_contents);
		if (merged) {
			block_index_free(graph->index);
			traversal->image->index = graph->index = merged;
			contents = merged_contents;
		} else {
			traversal_note(traversal, "holders_limit",
				       "The runtime has too many objects to list, so its pools count as "
				       "whole blocks.");
		}
	}
	graph->states = pages_new((graph->index->count + 1) * sizeof *graph->states);
	for (size_t i = 0; i < graph->index->count; i++)
		graph->states[i] = (struct block_state){ .type = contents[i] & ~IS_LISTED,
							 .is_listed = contents[i] >= IS_LISTED };
}
