/// Lists R's objects from its garbage collector's tables: the small ones lie in pages, which hold one class
/// of sizes each, and a large one is a block of its own.
#include "graph/r/r_heap.h"

/// `R_GenHeap` has a row for each class, with five circular lists. Each runs through a dummy node in the row.
enum {
	CLASS_COUNT = 8,
	ROW_BYTES = 352,
	ROW_FREE = 24, ///< From this object on, those in the list of new ones are free.
	ROW_OLD = 32,
	ROW_NEW = ROW_OLD + 2 * R_NODE_BYTES,
	ROW_REMEMBERED = ROW_NEW + R_NODE_BYTES + 16,
	ROW_PAGES = 344,
};

static const uint8_t cell_bytes[] = { 56, 56, 64, 80, 112, 176 };
static const uint16_t list_heads[] = { ROW_OLD, ROW_OLD + R_NODE_BYTES, ROW_NEW, ROW_REMEMBERED,
				       ROW_REMEMBERED + R_NODE_BYTES };

/// A page, or with `cell_bytes` of 0 a large object.
struct span {
	uint64_t start;
	uint32_t cell_bytes;
};

struct spans {
	struct span *items;
	size_t count, capacity;
};

static bool is_generation_table(const struct r_heap *heap, uint64_t start)
{
	for (uint64_t row = start; row < start + (uint64_t)CLASS_COUNT * ROW_BYTES; row += ROW_BYTES)
		if (r_word(heap, row) != row + ROW_OLD || r_word(heap, row + 16) != row + ROW_NEW ||
		    r_word(heap, row + ROW_REMEMBERED - 16) != row + ROW_REMEMBERED)
			return false;
	return true;
}

/// It has no symbol in a stripped R, but nothing else points to itself in this way.
uint64_t r_find_generations(const struct r_heap *heap)
{
	POINTERS_EACH(at, heap->image->copy, heap->library->start, heap->library->end)
		if (is_generation_table(heap, at))
			return at;
	return 0;
}

/// A free cell keeps what it had. It is told from the others by its link having been taken.
static void take_free_cells(struct r_heap *heap, uint64_t row)
{
	uint64_t cell = r_word(heap, row + ROW_FREE);
	while (cell && cell != row + ROW_NEW && !(r_word(heap, cell) & R_IS_MARKED))
		cell = sparse_copy_take(heap->image->copy, cell + R_NEXT);
	heap->is_incomplete |= cell != row + ROW_NEW;
}

static void add_large_objects(struct r_heap *heap, uint64_t head, struct spans *spans)
{
	uint64_t object = head;
	while ((object = sparse_copy_take(heap->image->copy, object + R_NEXT)) && object != head)
		array_add(spans, { object });
	heap->is_incomplete |= !object;
}

static int compare_spans(const void *left, const void *right)
{
	return COMPARE(((const struct span *)left)->start, ((const struct span *)right)->start);
}

static void list_spans(struct r_heap *heap, struct spans *spans)
{
	struct sparse_copy *copy = heap->image->copy;
	for (size_t class = 0; class < CLASS_COUNT; class ++) {
		uint64_t row = heap->generations + class * ROW_BYTES;
		if (class >= LENGTH(cell_bytes)) {
			for (size_t i = 0; i < LENGTH(list_heads); i++)
				add_large_objects(heap, row + list_heads[i], spans);
			continue;
		}
		take_free_cells(heap, row);
		for (uint64_t page = row + ROW_PAGES; (page = sparse_copy_take(copy, page));)
			array_add(spans, { page, cell_bytes[class] });
	}
	sparse_copy_discard(copy, heap->generations, heap->generations + (uint64_t)CLASS_COUNT * ROW_BYTES);
	array_sort(spans, compare_spans);
}

static void enter_object(struct r_heap *heap, uint64_t object)
{
	sparse_copy_discard(heap->image->copy, object + R_NEXT, object + R_CAR);
	unsigned type = r_type_of(heap, object);
	if (type == R_SYMBOL) {
		array_add(&heap->symbols, object);
	} else if (type == R_CHARACTERS) {
		// This is its link in the cache of strings, which holds nothing.
		sparse_copy_take(heap->image->copy, object + R_ATTRIBUTES);
	} else if (type == R_WEAK) {
		uint64_t key = sparse_copy_take(heap->image->copy, object + R_WEAK_KEY);
		sparse_copy_discard(heap->image->copy, object + R_WEAK_KEY, object + R_WEAK_END);
		array_add(&heap->weak_references, { object, map_get(&heap->weak_rows, key) });
		map_put(&heap->weak_rows, key, (uint32_t)heap->weak_references.count);
	}
}

static void list_page(struct r_heap *heap, struct span page, struct graph_blocks *out)
{
	struct sparse_copy *copy = heap->image->copy;
	const uint64_t first = page.start + R_PAGE_HEADER_BYTES, end = page.start + R_PAGE_BYTES;
	uint64_t cell = first;
	for (; cell + page.cell_bytes <= end; cell += page.cell_bytes) {
		if (!sparse_copy_take(copy, cell + R_NEXT)) {
			sparse_copy_discard(copy, cell, cell + page.cell_bytes);
			continue;
		}
		array_add(out, { .start = cell, .size = page.cell_bytes });
		enter_object(heap, cell);
	}
	sparse_copy_discard(copy, cell, end);
	array_add(&heap->objects.ranges, { first, end });
	array_add(&heap->pages, page.start);
}

/// It lacks a block if it is older than the recording, or if it came from a package's own allocator.
static void list_large_object(struct r_heap *heap, uint64_t object, struct graph_blocks *out)
{
	static const uint8_t widths[R_TYPE_MASK + 1] = {
		[R_CHARACTERS] = 1, [R_LOGICALS] = 4, [R_INTEGERS] = 4,    [R_REALS] = 8, [R_COMPLEXES] = 16,
		[R_STRINGS] = 8,    [R_LIST] = 8,     [R_EXPRESSIONS] = 8, [R_RAWS] = 1,
	};
	const struct graph_block *block = heap_image_block(heap->image, object);
	if (!block || block->start != object) {
		const struct proc_area *area = stopped_process_area(heap->image->stopped, object);
		uint64_t length = r_word(heap, object + R_VECTOR_LENGTH);
		uint64_t size = R_VECTOR_DATA + length * widths[r_type_of(heap, object) & R_TYPE_MASK];
		if (!area || length >> GRAPH_SIZE_BITS || size > area->end - object) {
			heap->is_incomplete = true;
			return;
		}
		array_add(out, { .start = object, .size = size });
	}
	array_add(&heap->objects.ranges, { object, object + 1 });
	enter_object(heap, object);
}

void r_list_objects(struct r_heap *heap, struct graph_blocks *out)
{
	SCOPED(array) struct spans spans = { 0 };
	list_spans(heap, &spans);
	ARRAY_EACH(span, &spans) {
		if (span->cell_bytes)
			list_page(heap, *span, out);
		else
			list_large_object(heap, span->start, out);
	}
}
