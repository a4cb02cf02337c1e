/// Copies the pointers of a stopped process and the words around them, and reads them back by address.
#include "graph/objects/sparse_copy.h"

#include "base/memory.h"
#include "base/units.h"
#include "graph/objects/content.h"

#include <string.h>

#define SEGMENT_BYTES (2 * MIB)
/// Mappings that are closer than this count as one when a word is tested for being a pointer.
#define AREA_GAP_BYTES MIB

enum {
	CELL_WORDS = 64,
	CELL_BYTES = CELL_WORDS * 8,
	PAGE_CELLS = 8,
	PAGE_BYTES = PAGE_CELLS * CELL_BYTES,
	ZONE_PAGES = 512,
	ZONE_BYTES = ZONE_PAGES * PAGE_BYTES,
	CHUNK_CELLS = SWEEP_CHUNK_WORDS / CELL_WORDS,
	SMALL_SAMPLE_WORDS = 4,
	LARGE_SAMPLE_WORDS = 48,
	/// In programs, libraries and stacks, which are small and full of variables.
	LEAST_AFTER_IN_VARIABLES = 512,
};

/// Each mask has a bit for each word. A word with only `is_stored` takes one of `values`: twice a number, or
/// twice its distance in words from its own address and 1. With both, it takes two. With only `is_wide`, it
/// is 0.
struct copy_cell {
	uint64_t is_stored, is_wide;
	uint64_t is_pointer; ///< And has not been taken.
	const uint32_t *values;
};

struct copy_zone {
	struct copy_cell *pages[ZONE_PAGES];
};

/// What is known of the words of the chunk that the sweep has just read.
struct chunk_marks {
	uint64_t is_wanted[CHUNK_CELLS], is_pointer[CHUNK_CELLS], is_kept[CHUNK_CELLS];
};

struct sparse_copy {
	struct map zone_rows;
	ARRAY(struct copy_zone *) zones;
	ARRAY(char *) segments;
	size_t used_bytes; ///< Of the last segment.
	uint8_t *contents;
	size_t block_count;
	uint64_t pointer_count;

	// For the sweep.
	const struct stopped_process *stopped;
	const struct block_index *index;
	struct keep_rule rule;
	struct address_ranges mapped;
	struct address_range last_hit;
	uint64_t lowest, span;
	struct chunk_marks marks; ///< By address, modulo the size of a chunk.
	uint64_t kept_until; ///< The address up to which the last pointer keeps words.
	uint64_t pool_kept_until; ///< The same for the last pointer in a pool or mapping, whose objects may
				  ///< be blocks.
	uint32_t block; ///< The one that `sample` and `block_has_pointer` are about.
	struct content_sample sample;
	bool block_has_pointer;
};

struct sparse_copy *sparse_copy_new(const struct stopped_process *stopped, const struct block_index *index,
				    struct keep_rule rule)
{
	struct sparse_copy *copy = NEW(struct sparse_copy);
	copy->stopped = stopped;
	copy->index = index;
	copy->rule = rule;
	copy->block = NO_BLOCK;
	copy->block_count = index->count;
	copy->contents = pages_new(index->count + 1);
	copy->used_bytes = SEGMENT_BYTES;
	array_extend(&copy->zones, 1);
	ARRAY_EACH(area, &stopped->areas) {
		struct address_range *last =
			copy->mapped.count ? &copy->mapped.items[copy->mapped.count - 1] : NULL;
		// A pointer to the end of an array counts too. [vsyscall] would make `span` take in all text.
		if (area->end >> 56)
			break;
		if (last && area->start < last->end + AREA_GAP_BYTES)
			last->end = area->end + 1;
		else
			array_add(&copy->mapped, { area->start, area->end + 1 });
	}
	if (copy->mapped.count) {
		copy->lowest = copy->mapped.items[0].start;
		copy->span = copy->mapped.items[copy->mapped.count - 1].end - copy->lowest;
	}
	return copy;
}

void sparse_copy_free(struct sparse_copy *copy)
{
	if (!copy)
		return;
	ARRAY_EACH(segment, &copy->segments)
		pages_free(*segment, SEGMENT_BYTES);
	pages_free(copy->contents, copy->block_count + 1);
	array_free(&copy->segments);
	array_free(&copy->zones);
	array_free(&copy->mapped);
	map_free(&copy->zone_rows);
	free(copy);
}

/// For a word from `lowest` on.
static bool search_mapped(struct sparse_copy *copy, uint64_t word)
{
	size_t low = 0, high = copy->mapped.count;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		*(word < copy->mapped.items[middle].start ? &high : &low) = middle;
	}
	if (word >= copy->mapped.items[low].end)
		return false;
	copy->last_hit = copy->mapped.items[low];
	return true;
}

static inline size_t mark_index(uint64_t address)
{
	return address / CELL_BYTES % CHUNK_CELLS;
}

static inline unsigned word_index(uint64_t address)
{
	return address / 8 % CELL_WORDS;
}

/// The words of `start`'s cell from there up to `end`.
static inline uint64_t words_between(uint64_t start, uint64_t end)
{
	uint64_t from_start = UINT64_MAX << word_index(start);
	return end / CELL_BYTES > start / CELL_BYTES ? from_start
						     : from_start & ~(UINT64_MAX << word_index(end));
}

static inline void mark(uint64_t *marks, uint64_t start, uint64_t end)
{
	for (; start < end; start = (start | (CELL_BYTES - 1)) + 1)
		marks[mark_index(start)] |= words_between(start, end);
}

/// Marks the run's pointers and the words around them. False if it has none.
static bool mark_pointers(struct sparse_copy *copy, struct word_run run, uint64_t after_words)
{
	struct chunk_marks *marks = &copy->marks;
	const uint64_t end = run.address + 8 * run.count, lowest = copy->lowest, span = copy->span;
	const uint64_t before_bytes = 8 * (uint64_t)copy->rule.before, earlier_count = copy->pointer_count;
	mark(marks->is_wanted, run.address, end);
	uint64_t marked_until = GREATER(run.address, LESSER(copy->kept_until, end));
	mark(marks->is_kept, run.address, marked_until);
	for (size_t i = 0; i < run.count; i++) {
		// Most words are data, which is quicker to pass over four at a time.
		for (const uint64_t *at = run.words + i; i + 4 < run.count; at += 4, i += 4)
			if (LESSER(LESSER(at[0] - lowest, at[1] - lowest),
				   LESSER(at[2] - lowest, at[3] - lowest)) < span)
				break;
		uint64_t word = run.words[i], at = run.address + 8 * i;
		if (word - lowest >= span ||
		    (word - copy->last_hit.start >= copy->last_hit.end - copy->last_hit.start &&
		     !search_mapped(copy, word)))
			continue;
		copy->pointer_count++;
		marks->is_pointer[mark_index(at)] |= UINT64_C(1) << word_index(at);
		copy->kept_until = at + 8 + 8 * after_words;
		uint64_t from = at - marked_until <= before_bytes || at < marked_until ? marked_until
										       : at - before_bytes;
		marked_until = LESSER(copy->kept_until, end);
		mark(marks->is_kept, from, marked_until);
	}
	return copy->pointer_count > earlier_count;
}

/// The pointer that would keep the last words of a run may lie in the next chunk.
static void keep_run_end(struct sparse_copy *copy, struct word_run run)
{
	uint64_t end = run.address + 8 * run.count;
	mark(copy->marks.is_kept, end - 8 * LESSER(run.count, copy->rule.before), end);
}

static void close_sample(struct sparse_copy *copy)
{
	if (copy->block != NO_BLOCK)
		copy->contents[copy->block] = (uint8_t)content_sample_verdict(&copy->sample);
}

static void sample_words(struct sparse_copy *copy, struct word_run run)
{
	// An odd stride meets every member of an array's records.
	size_t stride = run.count / (run.count < 512 ? SMALL_SAMPLE_WORDS : LARGE_SAMPLE_WORDS) | 1;
	for (size_t i = 0; i < run.count; i += stride) {
		uint64_t at = run.address + 8 * i;
		content_sample_add(&copy->sample, run.words[i],
				   copy->marks.is_pointer[mark_index(at)] >> word_index(at) & 1);
	}
}

static void mark_block(void *context, uint32_t index, struct word_run run)
{
	struct sparse_copy *copy = context;
	const struct graph_block *block = &copy->index->blocks[index];
	const uint64_t start = (uint64_t)block->start & -8, block_end = graph_block_end(block);
	if (index != copy->block) {
		close_sample(copy);
		copy->block = index;
		copy->sample = (struct content_sample){ 0 };
		copy->block_has_pointer = false;
		copy->kept_until =
			GREATER(start + 8 * (uint64_t)copy->rule.block_head, copy->pool_kept_until);
	}
	// The last bytes of a text may share a word with the allocator's padding.
	bool has_partial_word = block_end % 8 && block_end / 8 == run.address / 8 + run.count;
	struct word_run padded = { run.address, run.words, run.count + has_partial_word };
	const uint64_t end = run.address + 8 * padded.count;
	uint64_t head_end = copy->kept_until;
	copy->block_has_pointer |= mark_pointers(copy, padded, copy->rule.after);
	copy->kept_until = GREATER(copy->kept_until, head_end);
	if (has_partial_word)
		copy->marks.is_pointer[mark_index(end - 8)] &= ~(UINT64_C(1) << word_index(end - 8));
	if (end < block_end && copy->block_has_pointer)
		keep_run_end(copy, run);
	if (copy->rule.block_tail && copy->block_has_pointer)
		mark(copy->marks.is_kept, GREATER(run.address, (block_end - block->size / 8 - 32) & -8), end);
	sample_words(copy, run);
}

static void mark_root(void *context, const struct root_range *range, struct word_run run)
{
	struct sparse_copy *copy = context;
	uint32_t after = copy->rule.after_in_roots;
	if (range->kind != ROOT_MAPPING && range->kind != ROOT_POOL)
		after = GREATER(after, (uint32_t)LEAST_AFTER_IN_VARIABLES);
	if (mark_pointers(copy, run, after))
		keep_run_end(copy, run);
	if (range->kind == ROOT_POOL || range->kind == ROOT_MAPPING)
		copy->pool_kept_until = LESSER(copy->kept_until, range->end);
}

/// Gives room for at least so many bytes, of which the caller then adds what it has used to `used_bytes`.
static void *reserve(struct sparse_copy *copy, size_t bytes)
{
	copy->used_bytes = (copy->used_bytes + 31) & -(size_t)32;
	if (copy->used_bytes + bytes > SEGMENT_BYTES) {
		array_add(&copy->segments, pages_new(SEGMENT_BYTES));
		copy->used_bytes = 0;
	}
	return copy->segments.items[copy->segments.count - 1] + copy->used_bytes;
}

static struct copy_cell **add_page(struct sparse_copy *copy, uint64_t address)
{
	uint32_t row = map_get(&copy->zone_rows, address / ZONE_BYTES);
	if (!row) {
		row = (uint32_t)array_add(&copy->zones, reserve(copy, sizeof(struct copy_zone)));
		copy->used_bytes += sizeof(struct copy_zone);
		map_put(&copy->zone_rows, address / ZONE_BYTES, row);
	}
	return &copy->zones.items[row]->pages[address / PAGE_BYTES % ZONE_PAGES];
}

/// Returns the end of the values that it has stored.
static uint32_t *store_cell(struct copy_cell *cell, uint64_t address, const uint64_t *words, uint64_t kept,
			    uint32_t *values)
{
	uint64_t is_stored = 0, is_wide = 0;
	cell->values = values;
	for (; kept; kept &= kept - 1) {
		int i = __builtin_ctzll(kept);
		uint64_t word = words[i], distance = word - (address + 8 * (uint64_t)i);
		bool is_small = !(word >> 31), is_near = distance % 8 == 0 && !((distance + 8 * GIB) >> 34);
		bool takes_two = !is_small && !is_near;
		uint64_t value = is_small ? word << 1 : is_near ? distance >> 2 | 1 : word;
		memcpy(values, &value, sizeof value);
		values += (word != 0) + takes_two;
		is_stored |= (uint64_t)(word != 0) << i;
		is_wide |= (uint64_t)(!word || takes_two) << i;
	}
	cell->is_stored = is_stored;
	cell->is_wide = is_wide;
	return values;
}

static void store_page(struct sparse_copy *copy, uint64_t address, const uint64_t *words)
{
	struct chunk_marks *marks = &copy->marks;
	const size_t first = mark_index(address);
	uint64_t any_kept = 0, any_wanted = 0;
	for (size_t i = first; i < first + PAGE_CELLS; i++) {
		any_kept |= marks->is_kept[i];
		any_wanted |= marks->is_wanted[i];
	}
	// Otherwise a written page of a library would read as it is in the file.
	const struct root_ranges *roots = &copy->stopped->roots;
	size_t range = any_kept || !any_wanted ? roots->count : root_ranges_find(roots, address);
	if (!any_kept && (range == roots->count || roots->items[range].kind != ROOT_GLOBALS))
		return;
	struct copy_cell **page = add_page(copy, address);
	struct copy_cell *cells = *page = reserve(copy, PAGE_CELLS * sizeof *cells + PAGE_BYTES + 8);
	uint32_t *values = (uint32_t *)(cells + PAGE_CELLS);
	for (size_t i = 0; i < PAGE_CELLS; i++) {
		cells[i].is_pointer = marks->is_pointer[first + i];
		values = store_cell(&cells[i], address + i * CELL_BYTES, words + i * CELL_WORDS,
				    marks->is_kept[first + i], values);
	}
	// What the last store wrote past its value would otherwise be left in the next zone's table.
	memset(values, 0, 8);
	copy->used_bytes += (size_t)((char *)values - (char *)cells);
}

static void store_chunk(void *context, struct word_run run)
{
	struct sparse_copy *copy = context;
	struct chunk_marks *marks = &copy->marks;
	for (size_t offset = 0; offset < 8 * run.count; offset += PAGE_BYTES) {
		store_page(copy, run.address + offset, run.words + offset / 8);
		size_t first = mark_index(run.address + offset);
		for (size_t i = first; i < first + PAGE_CELLS; i++)
			marks->is_wanted[i] = marks->is_pointer[i] = marks->is_kept[i] = 0;
	}
}

struct sweep_visitor sparse_copy_visitor(struct sparse_copy *copy)
{
	return (struct sweep_visitor){ copy, mark_block, mark_root, store_chunk };
}

const uint8_t *sparse_copy_contents(struct sparse_copy *copy)
{
	close_sample(copy);
	return copy->contents;
}

uint64_t sparse_copy_pointer_count(const struct sparse_copy *copy)
{
	return copy->pointer_count;
}

static inline const struct copy_zone *zone_at(const struct sparse_copy *copy, uint64_t address)
{
	return copy->zones.items[map_get(&copy->zone_rows, address / ZONE_BYTES)];
}

static inline struct copy_cell *cell_in(const struct copy_zone *zone, uint64_t address)
{
	struct copy_cell *page = zone ? zone->pages[address / PAGE_BYTES % ZONE_PAGES] : NULL;
	return page ? page + address / CELL_BYTES % PAGE_CELLS : NULL;
}

/// The values of the words from that one on.
static inline const uint32_t *cell_values(const struct copy_cell *cell, uint64_t address)
{
	uint64_t earlier = cell->is_stored & ~(UINT64_MAX << word_index(address));
	return cell->values + count_bits(earlier) + count_bits(earlier & cell->is_wide);
}

/// For a word that is stored.
static inline uint64_t cell_word(const struct copy_cell *cell, uint64_t address)
{
	const uint32_t *value = cell_values(cell, address);
	if (cell->is_wide >> word_index(address) & 1)
		return (uint64_t)value[1] << 32 | value[0];
	return *value & 1 ? address + (uint64_t)((int64_t)(int32_t)(*value - 1) * 4) : *value >> 1;
}

bool sparse_copy_word(const struct sparse_copy *copy, uint64_t address, uint64_t *out)
{
	const struct copy_cell *cell = address % 8 ? NULL : cell_in(zone_at(copy, address), address);
	if (!cell || !((cell->is_stored | cell->is_wide) >> word_index(address) & 1))
		return false;
	*out = cell->is_stored >> word_index(address) & 1 ? cell_word(cell, address) : 0;
	return true;
}

bool sparse_copy_has_page(const struct sparse_copy *copy, uint64_t address)
{
	return cell_in(zone_at(copy, address), address);
}

void sparse_copy_prefetch(const struct sparse_copy *copy, uint64_t address, enum prefetch_stage stage)
{
	const struct copy_zone *zone = zone_at(copy, address);
	if (zone && stage == PREFETCH_PAGE) {
		__builtin_prefetch(&zone->pages[address / PAGE_BYTES % ZONE_PAGES]);
		return;
	}
	const struct copy_cell *cell = cell_in(zone, address);
	if (cell && stage == PREFETCH_CELL)
		__builtin_prefetch(cell, 1);
	else if (cell)
		__builtin_prefetch(cell_values(cell, address));
}

/// The first cell from `*at` on that is stored, or NULL if there is none before `end`.
static inline struct copy_cell *next_cell(const struct sparse_copy *copy, uint64_t *at, uint64_t end)
{
	while (*at < end) {
		const struct copy_zone *zone = zone_at(copy, *at);
		struct copy_cell *cell = cell_in(zone, *at);
		if (cell)
			return cell;
		*at = (*at | (zone ? PAGE_BYTES - 1 : ZONE_BYTES - 1)) + 1;
	}
	return NULL;
}

/// No pointer lies outside the process's mappings, and a range from a corrupt object may be of any length.
static inline uint64_t bounded_end(const struct sparse_copy *copy, uint64_t start, uint64_t end)
{
	uint64_t bound = LESSER(end, copy->lowest + copy->span) & -8;
	if (bound <= start || bound - start < GIB)
		return bound;
	ARRAY_EACH(range, &copy->mapped)
		if (start < range->end)
			return start < range->start ? start : LESSER(bound, range->end & -8);
	return start;
}

uint64_t sparse_copy_next_pointer(const struct sparse_copy *copy, uint64_t start, uint64_t end)
{
	const uint64_t bound = bounded_end(copy, start, end);
	const struct copy_cell *cell;
	for (uint64_t at = (start + 7) & -8; start < bound && (cell = next_cell(copy, &at, bound));
	     at = (at | (CELL_BYTES - 1)) + 1) {
		uint64_t pointers = cell->is_pointer & words_between(at, bound);
		if (pointers)
			return (at & -(uint64_t)CELL_BYTES) + 8 * (uint64_t)__builtin_ctzll(pointers);
	}
	return end;
}

uint64_t sparse_copy_take(struct sparse_copy *copy, uint64_t address)
{
	struct copy_cell *cell = address % 8 ? NULL : cell_in(zone_at(copy, address), address);
	uint64_t bit = UINT64_C(1) << word_index(address);
	if (!cell || !(cell->is_pointer & cell->is_stored & bit))
		return 0;
	cell->is_pointer &= ~bit;
	return cell_word(cell, address);
}

void sparse_copy_discard(struct sparse_copy *copy, uint64_t start, uint64_t end)
{
	const uint64_t bound = bounded_end(copy, start, end);
	struct copy_cell *cell;
	for (uint64_t at = (start + 7) & -8; start < bound && (cell = next_cell(copy, &at, bound));
	     at = (at | (CELL_BYTES - 1)) + 1)
		cell->is_pointer &= ~words_between(at, bound);
}
