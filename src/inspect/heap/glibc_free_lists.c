/// Follows glibc's lists of free chunks. Those in a thread's cache (the tcache) or in a fast bin look like
/// blocks in use, and are taken out of the walk's result. Those in the other bins are only checked.
#include "base/memory.h"
#include "base/units.h"
#include "inspect/heap/link_table.h"

#include <inttypes.h>

enum {
	SMALL_TCACHE_BINS = 64,
	MAX_TCACHE_BINS = 76,
	/// A jump costs as much as copying the links of so many blocks.
	BLOCKS_PER_JUMP = 64,
	MIN_JUMPS = 100,
	/// libc's thread-local variables are searched for this far from the thread pointer.
	THREAD_VARIABLES_BYTES = 16 << 10,
};

/// `struct tcache_perthread_struct`: a number for each bin, and then the bins' first blocks.
static const struct tcache_layout {
	unsigned bin_count, number_bytes;
	bool counts_blocks; ///< Otherwise the numbers say how much room is left.
} tcache_layouts[] = {
	{ 64, 1, true }, // Up to glibc 2.29.
	{ 64, 2, true },
	{ 76, 2, false }, // From 2.42 on.
};

struct tcache {
	const struct tcache_layout *layout;
	uint16_t numbers[MAX_TCACHE_BINS];
	uint64_t firsts[MAX_TCACHE_BINS];
};

/// A singly linked list. Each block's first word leads to the next.
struct free_list {
	uint64_t first;
	uint64_t offset; ///< From where a link points to the block.
	uint64_t min_bytes, max_bytes; ///< Of its blocks.
};

struct marks {
	struct walker *walker;
	uint8_t *is_free; ///< A bit for each block.
	ARRAY(size_t) members; ///< The blocks of the lists that are being followed.
	size_t hint; ///< The block that was found last.
	size_t jump_count; ///< How often the next one lay far from that.
	struct link_table *table; ///< NULL until there have been many such jumps.
	uint64_t bad_block; ///< Whose link made no sense; 0 for the head of the list.
};

static void drop_marks(struct marks *marks)
{
	free(marks->is_free);
	link_table_free(marks->table);
	array_free(&marks->members);
}

void glibc_read_thread_words(struct walker *walker)
{
	for (size_t i = 0; i < walker->input->thread_count; i++) {
		// They lie below the pointer on x86-64, and above it on aarch64.
		uint64_t middle = walker->input->thread_pointers[i] & -8, word;
		for (int64_t step = -8; step <= 8; step += 16)
			for (uint64_t at = middle;
			     at - (middle - THREAD_VARIABLES_BYTES) < 2 * THREAD_VARIABLES_BYTES &&
			     reader_copy(&walker->reader, at, &word, sizeof word);
			     at += (uint64_t)step)
				if (word && word % CHUNK_HEADER_BYTES == 0)
					map_put(&walker->thread_words, word, true);
	}
}

static const struct tcache_layout *layout_of_size(uint64_t size)
{
	for (const struct tcache_layout *layout = tcache_layouts;
	     layout < tcache_layouts + LENGTH(tcache_layouts); layout++) {
		// malloc() adds what is too small to split off.
		uint64_t usable = (layout->bin_count * (layout->number_bytes + sizeof(uint64_t))) | 8;
		if (size == usable || size == usable + CHUNK_HEADER_BYTES)
			return layout;
	}
	return NULL;
}

/// False unless the numbers and the pointers agree.
static bool read_tcache(struct walker *walker, uint64_t block, uint64_t size, struct tcache *out)
{
	const struct tcache_layout *layout = out->layout = layout_of_size(size);
	const uint8_t *bytes = layout ? reader_view(&walker->reader, block, size) : NULL;
	if (!bytes)
		return false;
	const size_t numbers_bytes = (size_t)layout->bin_count * layout->number_bytes;
	int room = -1;
	for (size_t i = 0; i < layout->bin_count; i++) {
		out->numbers[i] = 0;
		memcpy(&out->numbers[i], bytes + i * layout->number_bytes, layout->number_bytes);
		memcpy(&out->firsts[i], bytes + numbers_bytes + i * sizeof *out->firsts, sizeof *out->firsts);
		if (out->firsts[i] % CHUNK_HEADER_BYTES || out->firsts[i] >> 48)
			return false;
		if (layout->counts_blocks ? !out->numbers[i] != !out->firsts[i]
					  : !out->firsts[i] && room >= 0 && room != out->numbers[i])
			return false;
		room = out->firsts[i] ? room : out->numbers[i];
	}
	return layout->counts_blocks || room;
}

void glibc_consider_tcache(struct walker *walker, uint64_t block, uint64_t size)
{
	struct tcache tcache;
	if (!read_tcache(walker, block, size, &tcache))
		return;
	bool is_empty = true;
	for (size_t i = 0; i < tcache.layout->bin_count; i++)
		is_empty &= !tcache.firsts[i];
	if (!is_empty || map_get(&walker->thread_words, block))
		array_add(&walker->tcaches, block);
}

/// The index of the block that starts there, or the number of blocks.
static size_t find_block(struct marks *marks, uint64_t start)
{
	const struct walked_block *blocks = marks->walker->walk->blocks.items;
	const size_t count = marks->walker->walk->blocks.count, near = 64;
	size_t low = marks->hint - LESSER(marks->hint, near), high = LESSER(marks->hint + near, count);
	if (low == high || start < blocks[low].start || start > blocks[high - 1].start) {
		marks->jump_count++;
		low = 0;
		high = count;
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (blocks[middle].start < start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count && blocks[low].start == start ? marks->hint = low : count;
}

/// As find_block(), and also gives the block's first word.
static size_t read_link(struct marks *marks, uint64_t start, uint64_t *link)
{
	size_t index;
	if (!marks->table &&
	    marks->jump_count > MIN_JUMPS + marks->walker->walk->blocks.count / BLOCKS_PER_JUMP)
		marks->table = link_table_new(marks->walker);
	if (marks->table && link_table_find(marks->table, start, &index, link))
		return index;
	*link = reader_word(&marks->walker->reader, start);
	return find_block(marks, start);
}

static bool is_marked(const struct marks *marks, size_t index)
{
	return marks->is_free[index / 8] >> index % 8 & 1;
}

static void mark(struct marks *marks, size_t index)
{
	marks->is_free[index / 8] |= (uint8_t)(1 << index % 8);
	array_add(&marks->members, index);
}

static void unmark_after(struct marks *marks, size_t count)
{
	while (marks->members.count > count) {
		size_t index = marks->members.items[--marks->members.count];
		marks->is_free[index / 8] &= (uint8_t) ~(1 << index % 8);
	}
}

/// Marks its blocks as far as it makes sense, and says whether it did to its end.
static bool follow_as(struct marks *marks, struct free_list list, bool is_mangled)
{
	const struct heap_walk *walk = marks->walker->walk;
	marks->bad_block = 0;
	for (uint64_t link = list.first; link;) {
		uint64_t block = link + list.offset;
		size_t index = read_link(marks, block, &link);
		if (index == walk->blocks.count || is_marked(marks, index) ||
		    walk->blocks.items[index].size < list.min_bytes ||
		    walk->blocks.items[index].size > list.max_bytes)
			return false;
		mark(marks, index);
		marks->bad_block = block;
		link ^= is_mangled ? block >> 12 : 0;
	}
	return true;
}

/// From glibc 2.32 on, each link is mangled with its own address. A list can be followed in only one way.
static bool follow(struct marks *marks, struct free_list list)
{
	const size_t before = marks->members.count;
	if (follow_as(marks, list, true))
		return true;
	size_t mangled_count = marks->members.count;
	unmark_after(marks, before);
	if (follow_as(marks, list, false))
		return true;
	if (marks->members.count >= mangled_count)
		return false;
	unmark_after(marks, before);
	return follow_as(marks, list, true);
}

/// A list may lead into a part of the heap that was skipped, which has been reported already.
static bool has_whole_heap(const struct walker *walker)
{
	return !walker->walk->missed_bytes && !walker->input->is_cut_off;
}

static void report_broken_list(struct marks *marks, const char *list, uint64_t head)
{
	if (!has_whole_heap(marks->walker))
		return;
	if (marks->bad_block)
		walker_add_fault(marks->walker, marks->bad_block,
				 "the freed block at %#" PRIx64
				 " has a wrong link in %s, as after a write to "
				 "freed memory or a double free",
				 marks->bad_block, list);
	else
		walker_add_fault(marks->walker, head, "%s at %#" PRIx64 " starts with no block of its size",
				 list, head);
}

static struct free_list list_of_bin(uint64_t first, size_t bin, uint64_t offset)
{
	uint64_t size = MIN_CHUNK_BYTES + bin * CHUNK_HEADER_BYTES - sizeof(uint64_t);
	return bin < SMALL_TCACHE_BINS ? (struct free_list){ first, offset, size, size }
				       : (struct free_list){ first, offset, 1024, UINT64_MAX };
}

/// A cache that no living thread points to, as in the child of a fork, must be beyond doubt.
static void mark_tcache(struct marks *marks, uint64_t block)
{
	struct walker *walker = marks->walker;
	size_t index = find_block(marks, block);
	struct tcache tcache;
	if (index == walker->walk->blocks.count || is_marked(marks, index) ||
	    !read_tcache(walker, block, walker->walk->blocks.items[index].size, &tcache))
		return;
	bool has_thread = map_get(&walker->thread_words, block), is_whole = true;
	marks->members.count = 0;
	for (size_t bin = 0; bin < tcache.layout->bin_count; bin++) {
		size_t before = marks->members.count;
		bool has_end = follow(marks, list_of_bin(tcache.firsts[bin], bin, 0));
		if (!has_end && has_thread)
			report_broken_list(marks, "a thread's cache", block);
		is_whole &= has_end && (!tcache.layout->counts_blocks ||
					marks->members.count - before == tcache.numbers[bin]);
	}
	if (!has_thread && (!is_whole || marks->members.count < 2))
		unmark_after(marks, 0);
	else if (!is_marked(marks, index))
		mark(marks, index);
}

/// Returns the first free chunk, or the bin, whose next one does not point back to it; or 0.
static uint64_t find_broken_link(struct walker *walker, uint64_t bin)
{
	uint64_t at = bin;
	do {
		uint64_t next = reader_word(&walker->reader, at + offsetof(struct chunk, next));
		if (reader_word(&walker->reader, next + offsetof(struct chunk, previous)) != at)
			return at;
		at = next;
	} while (at != bin);
	return 0;
}

/// In rings that are linked both ways, each member is pointed to once from each side. So three sums show
/// whether the chunks that seemed free are those in the bins, without following a single link.
static void check_bins(struct walker *walker)
{
	uint64_t links[BIN_COUNT][2];
	ARRAY_EACH(arena, &walker->arenas) {
		if (!reader_copy(&walker->reader, arena->bins, links, sizeof links))
			return;
		for (size_t i = 0; i < BIN_COUNT; i++) {
			walker->sums.addresses += arena->bins + i * sizeof *links - CHUNK_HEADER_BYTES;
			walker->sums.nexts += links[i][0];
			walker->sums.previouses += links[i][1];
		}
	}
	if (walker->sums.addresses == walker->sums.nexts && walker->sums.addresses == walker->sums.previouses)
		return;
	ARRAY_EACH(arena, &walker->arenas) {
		for (size_t i = 0; i < BIN_COUNT; i++) {
			uint64_t at = find_broken_link(walker,
						       arena->bins + i * sizeof *links - CHUNK_HEADER_BYTES);
			if (!at)
				continue;
			at += CHUNK_HEADER_BYTES;
			walker_add_fault(walker, at,
					 "a list of free chunks breaks after %#" PRIx64
					 ", as after a write to freed memory",
					 at);
			return;
		}
	}
	walker_add_fault(walker, 0, "the chunks that are marked as free are not those in malloc's lists");
}

static void remove_marked(struct marks *marks)
{
	struct heap_walk *walk = marks->walker->walk;
	size_t count = 0;
	for (size_t i = 0; i < walk->blocks.count; i++) {
		if (is_marked(marks, i))
			walk->free_bytes += walk->blocks.items[i].size + sizeof(uint64_t);
		else
			walk->blocks.items[count++] = walk->blocks.items[i];
	}
	walk->blocks.count = count;
}

void glibc_read_free_lists(struct walker *walker)
{
	SCOPED(marks) struct marks marks = { walker, NEW_ARRAY(uint8_t, walker->walk->blocks.count / 8 + 1) };
	ARRAY_EACH(arena, &walker->arenas) {
		for (size_t bin = 0; bin < FAST_BIN_COUNT; bin++) {
			marks.members.count = 0;
			if (!follow(&marks, list_of_bin(arena->fast_bins[bin], bin, CHUNK_HEADER_BYTES)))
				report_broken_list(&marks, "a fast bin", arena->address);
		}
	}
	ARRAY_EACH(block, &walker->tcaches)
		mark_tcache(&marks, *block);
	remove_marked(&marks);
	if (has_whole_heap(walker))
		check_bins(walker);
}
