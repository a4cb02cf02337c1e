/// Takes the pointers that hold nothing out of a copy of CPython's memory: the garbage collector's links, and
/// what is left in dead objects and in free memory. The same pass over all objects finds the module `sys`.
#include "graph/python/python.h"

#include <string.h>

enum {
	PAGE_BYTES = 4096,
	MAX_POOL_BYTES = 16384,
	POOL_SIZE_CLASS = 36, ///< In the header of one of pymalloc's pools.
	POOL_LAST_OFFSET = 44,
	POOL_HEADER_BYTES = 48,
	/// A thread may be stopped between pymalloc and the record of its block.
	MANY_UNKNOWN_POOLS = 8,
	LEAST_FREE_LIST_SLOTS = 12,
	IMMORTAL_BITS = 30, ///< A count of references with either of the next two set never changes.
};

static void discard_link(struct python_reader *python, uint64_t address,
			 const struct graph_block *interpreter)
{
	uint64_t neighbour = sparse_copy_take(python->image->copy, address) & -8;
	// The heads of the collector's lists are part of the interpreter's state.
	if ((interpreter && neighbour - interpreter->start < interpreter->size) ||
	    loaded_code_at(&python->image->code, neighbour))
		sparse_copy_discard(python->image->copy, neighbour, neighbour + 16);
}

static void note_if_sys(struct python_reader *python, uint64_t module)
{
	char name[PYTHON_NAME_BYTES];
	uint64_t dict = python_field(python, module, PY_MODULE_DICT);
	if (python_name(python, python_dict_get(python, dict, "__name__"), name) &&
	    strcmp(name, "sys") == 0 && python_dict_get(python, dict, "modules"))
		python->sys_dict = dict;
}

/// The blocks that stacks and registers point to.
static void find_blocks_in_use(const struct python_reader *python, struct map *out)
{
	const struct heap_image *image = python->image;
	ARRAY_EACH(range, &image->stopped->roots)
		for (uint64_t at = range->start;
		     range->kind == ROOT_STACK &&
		     (at = sparse_copy_next_pointer(image->copy, at, range->end)) < range->end;
		     at += 8)
			map_put(out, block_index_find(image->index, python_word(python, at)), true);
	ARRAY_EACH(thread, &image->stopped->threads)
		for (size_t i = 0; i < SCAN_REGISTER_WORDS; i++)
			map_put(out, block_index_find(image->index, thread->registers[i]), true);
}

/// The smallest table of a dict's entries.
static bool is_small_table(const struct python_reader *python, const struct graph_block *block)
{
	const uint64_t sizes = python_word(python, block->start + (uint64_t)8);
	return python->layout.minor < 11 ? block->size == PY_OLD_SMALL_KEYS_BYTES && sizes == 8
					 : block->size == PY_SMALL_KEYS_BYTES && (uint16_t)sizes == 0x303;
}

/// Python keeps some dead objects, and the smallest tables of dicts, for the next ones of their kind.
static bool is_on_free_list(struct python_reader *python, const struct graph_block *block)
{
	const uint64_t start = block->start;
	if (is_small_table(python, block))
		return !python_reference_count(python, start);
	const struct python_type type = python_type_of(python, start + 16);
	bool has_free_list = type.kind == KIND_TUPLE || type.kind == KIND_LIST || type.kind == KIND_DICT ||
			     type.kind == KIND_FRAME;
	return has_free_list && !(type.flags & PY_FLAG_HEAP_TYPE) && block->size >= 16 + type.basic_bytes &&
	       !python_word(python, start);
}

/// What it held when it died is still written in it. One that a thread points to may still be dying,
/// but even then a frame is done with its values.
static void discard_old_items(struct python_reader *python, const struct graph_block *block, bool is_in_use)
{
	struct sparse_copy *copy = python->image->copy;
	const uint64_t end = graph_block_end(block);
	const uint64_t frame = block->start + (uint64_t)16;
	uint64_t start = is_in_use ? end : block->start;
	if (is_in_use && python->layout.minor < 11 && python_type_of(python, frame).kind == KIND_FRAME)
		start = GREATER(python_field(python, frame, PY_OLD_FRAME_VALUES), frame);
	for (uint64_t at = start; (at = sparse_copy_next_pointer(copy, at, end)) < end; at += 8) {
		const struct graph_block *target = heap_image_block(python->image, python_word(python, at));
		if (target && (python_object_in(python, target) || !is_on_free_list(python, target)))
			sparse_copy_take(copy, at);
	}
}

static void discard_links(struct python_reader *python)
{
	const struct block_index *index = python->image->index;
	const struct graph_block *interpreter = heap_image_block(python->image, python->interpreter);
	SCOPED(map) struct map in_use = { 0 };
	find_blocks_in_use(python, &in_use);
	for (const struct graph_block *block = index->blocks; block < index->blocks + index->count; block++) {
		uint64_t object = python_object_in(python, block);
		const struct python_type type = python_type_of(python, object);
		if (type.flags & PY_FLAG_HAS_GC && !python->is_free_threaded) {
			discard_link(python, object - 16, interpreter);
			discard_link(python, object - 8, interpreter);
		}
		if (object && python_reference_count(python, object) >> IMMORTAL_BITS & 3)
			array_add(&python->immortals, object);
		if (!object && !python->is_free_threaded && is_on_free_list(python, block))
			discard_old_items(python, block, map_get(&in_use, (uint64_t)(block - index->blocks)));
		if (type.kind == KIND_MODULE && !python->sys_dict)
			note_if_sys(python, object);
	}
}

/// 0 unless one of pymalloc's pools starts there.
static uint64_t pool_bytes_at(const struct python_reader *python, uint64_t page)
{
	uint64_t size_class = python_word(python, page + (POOL_SIZE_CLASS & -8)) >> 32;
	uint64_t bytes = (python_word(python, page + (POOL_LAST_OFFSET & -8)) >> 32) + 16 * (size_class + 1);
	return size_class < 32 && (bytes == PAGE_BYTES || bytes == MAX_POOL_BYTES) && page % bytes == 0
		       ? bytes
		       : 0;
}

/// A thread asks for a scan inside the allocation of a block, which is then in its registers, and not yet
/// recorded.
static bool is_being_allocated(const struct python_reader *python, uint64_t slot)
{
	const struct scan_thread *first = python->image->stopped->threads.items;
	for (size_t i = 0; first && i < SCAN_REGISTER_WORDS; i++)
		if (first->registers[i] == slot)
			return true;
	return false;
}

/// Whether the scan has as many blocks in the pool as pymalloc has handed out. It has fewer if some of
/// Python's allocators are not recorded, and what lies between them is then not free.
static bool is_pool_known(const struct python_reader *python, uint64_t start, uint64_t end)
{
	const uint64_t size = 16 * ((python_word(python, start + (POOL_SIZE_CLASS & -8)) >> 32) + 1);
	const uint32_t used = (uint32_t)python_word(python, start);
	uint32_t known = 0;
	for (uint64_t at = start + POOL_HEADER_BYTES; at + size <= end && known < used; at += size)
		known += heap_image_block(python->image, at + size / 2) ||
			 heap_image_block(python->image, at) || is_being_allocated(python, at);
	return known == used;
}

static void discard_between_blocks(struct python_reader *python, uint64_t start, uint64_t end)
{
	struct sparse_copy *copy = python->image->copy;
	for (uint64_t at = start; (at = sparse_copy_next_pointer(copy, at, end)) < end; at += 8) {
		const struct graph_block *block = heap_image_block(python->image, at);
		if (block)
			at = GREATER(at, (LESSER(graph_block_end(block), end) - 1) & -8);
		else
			sparse_copy_take(copy, at);
	}
}

/// Returns how many pools it had to leave as they are.
static size_t discard_free_memory(struct python_reader *python, const struct root_range *range)
{
	size_t unknown_count = 0;
	for (uint64_t at = range->start;
	     (at = sparse_copy_next_pointer(python->image->copy, at, range->end)) < range->end;) {
		uint64_t page = at & -(uint64_t)PAGE_BYTES, bytes = pool_bytes_at(python, page);
		if (bytes && is_pool_known(python, page, page + bytes))
			discard_between_blocks(python, page, page + bytes);
		else if (bytes)
			unknown_count++;
		at = page + GREATER(bytes, (uint64_t)PAGE_BYTES);
	}
	return unknown_count;
}

/// The block of the list, dict or small table that the word at `address` points to, dead or alive; or NULL.
static const struct graph_block *reusable_at(struct python_reader *python, uint64_t address)
{
	const uint64_t pointer = python_word(python, address);
	const struct graph_block *block = heap_image_block(python->image, pointer);
	const enum python_kind kind = block ? python_type_of(python, pointer).kind : KIND_OTHER;
	return kind == KIND_LIST || kind == KIND_DICT || (block && is_small_table(python, block)) ? block
												  : NULL;
}

static bool is_free_list_array(struct python_reader *python, uint64_t start, uint64_t end)
{
	uint64_t reusable_count = 0, count = (end - start) / 8;
	for (uint64_t at = start; count >= LEAST_FREE_LIST_SLOTS && at < end; at += 8)
		reusable_count += reusable_at(python, at) != NULL;
	return reusable_count > count - count / 4;
}

/// Before 3.14, the free lists of lists and dicts are arrays, and an object that is taken from one stays in
/// its slot. Where they lie differs from build to build, but nothing else of the interpreter's looks like
/// them.
static void discard_used_slots(struct python_reader *python, uint64_t start, uint64_t end)
{
	struct sparse_copy *copy = python->image->copy;
	for (uint64_t first = start, last; (first = sparse_copy_next_pointer(copy, first, end)) < end;
	     first = last) {
		for (last = first + 8; last < end && sparse_copy_next_pointer(copy, last, last + 8) == last;)
			last += 8;
		if (!is_free_list_array(python, first, last))
			continue;
		for (uint64_t at = first; at < last; at += 8) {
			const struct graph_block *block = reusable_at(python, at);
			// A table that a dict has outgrown cannot be told from one in use, so it must not
			// seem lost.
			if (block && !is_on_free_list(python, block))
				traversal_follow_weak(python->traversal, sparse_copy_take(copy, at));
		}
	}
}

static void discard_free_list_arrays(struct python_reader *python)
{
	const struct heap_image *image = python->image;
	const struct graph_block *interpreter = heap_image_block(image, python->interpreter);
	const struct loaded_module *module = loaded_code_at(&image->code, python->runtime);
	if (interpreter)
		discard_used_slots(python, interpreter->start, graph_block_end(interpreter));
	if (module)
		discard_used_slots(python, module->start, module->end);
}

void python_discard_bookkeeping(struct python_reader *python)
{
	discard_links(python);
	if (python->layout.minor < 14)
		discard_free_list_arrays(python);
	size_t unknown_count = 0;
	ARRAY_EACH(range, &python->image->stopped->roots)
		if (range->kind == ROOT_MAPPING || range->kind == ROOT_POOL)
			unknown_count += discard_free_memory(python, range);
	if (unknown_count >= MANY_UNKNOWN_POOLS)
		traversal_note(python->traversal, "holders_runtime",
			       "The types and holders of Python's small objects, and leaks among them, since "
			       "they were not all recorded. Leave out --python-domains and --runtimes.");
}
