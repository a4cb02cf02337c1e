/// Lists Julia's objects. The small ones lie in pages that each thread has a list of, and a large one is a
/// block of its own. The offsets in a thread's state differ even between patch releases, so its members are
/// found by what they hold.
#include "graph/julia/julia_heap.h"

enum {
	/// A page starts with a pointer to its description.
	PAGE_FIRST_VALUE = 16,
	DESCRIPTION_CELL_BYTES = 18,
	DESCRIPTION_PAGE = 32,

	/// A thread has a pool for each size. It has not yet given out the part of a page from POOL_UNUSED
	/// on.
	POOL_BYTES = 24,
	POOL_UNUSED = 8,
	POOL_CELL_BYTES = 16,
	POOL_COUNT = 48, ///< From that of 16 bytes on.

	LARGE_SIZE = 16,
	LARGE_ALIGNMENT = 64,
};

struct page {
	uint64_t start;
	uint16_t cell_bytes;
};

struct pages {
	ARRAY(struct page) rows;
	struct map used_bytes; ///< By start.
};

static void drop_pages(struct pages *pages)
{
	array_free(&pages->rows);
	map_free(&pages->used_bytes);
}

/// 0 if it is no description.
static uint64_t described_page(const struct julia_heap *heap, uint64_t description)
{
	uint64_t page = julia_word(heap, description + DESCRIPTION_PAGE);
	return page && page % JULIA_PAGE_BYTES == 0 && julia_word(heap, page) == description ? page : 0;
}

bool julia_is_in_page(const struct julia_heap *heap, uint64_t address)
{
	const uint64_t page = address & -(uint64_t)JULIA_PAGE_BYTES;
	return page && !loaded_code_at(&heap->image->code, page) &&
	       described_page(heap, julia_word(heap, page)) == page;
}

static void add_pages(struct julia_heap *heap, uint64_t description, struct pages *pages)
{
	for (; description; description = julia_word(heap, description)) {
		uint64_t page = described_page(heap, description);
		uint16_t cell_bytes = (uint16_t)julia_word(heap, description + DESCRIPTION_CELL_BYTES);
		if (!page || map_get(&pages->used_bytes, page) || !cell_bytes || cell_bytes % 8 ||
		    cell_bytes > JULIA_LARGEST_CELL_BYTES) {
			heap->is_incomplete = true;
			return;
		}
		array_add(&pages->rows, { page, cell_bytes });
		map_put(&pages->used_bytes, page, JULIA_PAGE_BYTES);
	}
}

static bool is_pool_of(const struct julia_heap *heap, uint64_t pool, uint16_t cell_bytes)
{
	return (uint16_t)julia_word(heap, pool + POOL_CELL_BYTES) == cell_bytes;
}

static void note_unused_parts(const struct julia_heap *heap, uint64_t thread, struct pages *pages)
{
	for (uint64_t pool = thread; pool < thread + JULIA_THREAD_BYTES; pool += 8) {
		if (!is_pool_of(heap, pool, 16) || !is_pool_of(heap, pool + POOL_BYTES, 24) ||
		    !is_pool_of(heap, pool + 2 * (uint64_t)POOL_BYTES, 32))
			continue;
		for (uint64_t i = 0; i < POOL_COUNT; i++) {
			uint64_t unused = julia_word(heap, pool + i * POOL_BYTES + POOL_UNUSED);
			uint64_t page = (unused - 1) & -(uint64_t)JULIA_PAGE_BYTES;
			if (map_get(&pages->used_bytes, page))
				map_put(&pages->used_bytes, page, (uint32_t)(unused - page));
		}
		return;
	}
}

/// The list of the pages in use comes before that of the empty ones.
static void add_thread_pages(struct julia_heap *heap, uint64_t thread, struct pages *pages)
{
	POINTERS_EACH(at, heap->image->copy, thread, thread + JULIA_THREAD_BYTES) {
		if (described_page(heap, julia_word(heap, at))) {
			add_pages(heap, julia_word(heap, at), pages);
			break;
		}
	}
	note_unused_parts(heap, thread, pages);
}

static void enter_object(struct julia_heap *heap, uint64_t value, const struct julia_type *type)
{
	if (julia_tag(heap, value) == JULIA_MODULE)
		array_add(&heap->modules, value);
	if (type->kind != (heap->version->has_memory ? JULIA_KIND_MEMORY : JULIA_KIND_ARRAY))
		return;
	struct julia_elements elements = julia_elements_of(heap, value, type);
	const struct graph_block *block =
		elements.owns_block ? heap_image_block(heap->image, elements.data) : NULL;
	if (block && !map_get(&heap->large_objects, block->start)) {
		map_put(&heap->buffers, block->start, true);
		array_add(&heap->objects.ranges, { block->start, block->start + (uint64_t)1 });
	}
}

static void list_page(struct julia_heap *heap, struct page page, uint32_t used_bytes,
		      struct graph_blocks *out)
{
	struct sparse_copy *copy = heap->image->copy;
	uint64_t value = page.start + PAGE_FIRST_VALUE;
	for (; value - 8 + page.cell_bytes <= page.start + used_bytes; value += page.cell_bytes) {
		const struct julia_type *type = julia_type_of(heap, value);
		sparse_copy_discard(copy, value - 8, type ? value : value - 8 + page.cell_bytes);
		if (!type)
			continue;
		// As in the recording, the block has the next cell's header in the place of its own.
		array_add(out, { .start = value, .size = page.cell_bytes });
		enter_object(heap, value, type);
	}
	sparse_copy_discard(copy, value - 8, page.start + JULIA_PAGE_BYTES);
	array_add(&heap->objects.ranges, { page.start, page.start + JULIA_PAGE_BYTES });
}

/// A page that the garbage collector has emptied keeps what it had.
static void discard_empty_pages(const struct julia_heap *heap, const struct pages *pages)
{
	ARRAY_EACH(range, &heap->image->stopped->roots) {
		if (range->kind != ROOT_POOL && range->kind != ROOT_MAPPING)
			continue;
		POINTERS_EACH(at, heap->image->copy, range->start, range->end) {
			if (at % JULIA_PAGE_BYTES == 0 && !map_get(&pages->used_bytes, at) &&
			    julia_is_in_page(heap, at))
				sparse_copy_discard(heap->image->copy, at + 8, at + JULIA_PAGE_BYTES);
			at = (at | (JULIA_PAGE_BYTES - 1)) - 7;
		}
	}
}

static void list_large_objects(struct julia_heap *heap)
{
	const struct block_index *index = heap->image->index;
	for (const struct graph_block *block = index->blocks; block < index->blocks + index->count; block++) {
		if (block->size <= JULIA_LARGEST_CELL_BYTES || block->start % LARGE_ALIGNMENT)
			continue;
		// Without a recording, the size is that of malloc's chunk.
		uint64_t size =
			julia_word(heap, block->start + (uint64_t)LARGE_SIZE) & -(uint64_t)LARGE_ALIGNMENT;
		uint64_t value = block->start + (uint64_t)JULIA_LARGE_HEADER_BYTES;
		const struct julia_type *type =
			size > JULIA_LARGEST_CELL_BYTES && block->size - size < JULIA_PAGE_BYTES
				? julia_type_of(heap, value)
				: NULL;
		if (!type)
			continue;
		sparse_copy_discard(heap->image->copy, block->start, value);
		map_put(&heap->large_objects, block->start, true);
		array_add(&heap->objects.ranges, { block->start, value });
		enter_object(heap, value, type);
	}
}

static int compare_pages(const void *left, const void *right)
{
	return COMPARE(((const struct page *)left)->start, ((const struct page *)right)->start);
}

void julia_list_objects(struct julia_heap *heap, struct graph_blocks *out)
{
	list_large_objects(heap);
	SCOPED(pages) struct pages pages = { 0 };
	ARRAY_EACH(thread, &heap->threads)
		add_thread_pages(heap, *thread, &pages);
	heap->is_incomplete |= !pages.rows.count;
	array_sort(&pages.rows, compare_pages);
	ARRAY_EACH(page, &pages.rows)
		list_page(heap, *page, map_get(&pages.used_bytes, page->start), out);
	if (!heap->is_incomplete)
		discard_empty_pages(heap, &pages);
}
