/// Finds glibc's arenas, and the segments that they own, without symbols.
///
/// An arena is known by its bins: the last is never used, so both of its links point to itself. What follows
/// the bins is alike in all versions. What comes before them is not, since glibc 2.43 dropped the fast bins.
#include "base/text.h"
#include "base/units.h"
#include "inspect/heap/walker.h"
#include "measure/loaded_files.h"

#include <inttypes.h>

#define THREAD_HEAP_BYTES (64 * MIB)
#define MAX_DATA_BYTES (16 * MIB)
#define MAX_UNNAMED_DATA_BYTES (256 * KIB)

enum {
	MAX_ARENAS = 1 << 14,
	MAX_HEAP_HEADER_BYTES = 128,
	NOT_CONTIGUOUS = 2, ///< Among an arena's flags.
};

/// From `top` to the end of `struct malloc_state`.
struct arena_tail {
	uint64_t top, last_remainder;
	uint64_t bins[BIN_COUNT][2];
	uint32_t bin_map[4];
	uint64_t next, next_free, thread_count, system_bytes, max_system_bytes;
};

/// With fast bins, and without.
static const uint64_t tail_offsets[] = { 16 + FAST_BIN_COUNT * sizeof(uint64_t), 8 };

/// The start of each heap of an arena for threads.
struct heap_header {
	uint64_t arena, previous, size, writable_size;
};

/// The end of `struct malloc_par`.
struct parameters {
	uint64_t mapped_bytes, max_mapped_bytes, first_break;
	uint64_t tcache_bin_count, tcache_max_bytes, tcache_length;
};

static bool read_arena_as(struct walker *walker, uint64_t address, uint64_t tail_offset, struct arena *out)
{
	struct arena_tail tail;
	struct {
		uint32_t lock, flags;
		uint64_t has_fast_chunks, fast_bins[FAST_BIN_COUNT];
	} head;
	// A bin's links are taken for those of a chunk that starts 16 bytes before them.
	const uint64_t bins = address + tail_offset + offsetof(struct arena_tail, bins),
		       last_bin = bins + (BIN_COUNT - 1) * sizeof *tail.bins - CHUNK_HEADER_BYTES;
	if (!reader_copy(&walker->reader, address, &head, sizeof head) ||
	    !reader_copy(&walker->reader, address + tail_offset, &tail, sizeof tail) ||
	    tail.bins[BIN_COUNT - 1][0] != last_bin || tail.bins[BIN_COUNT - 1][1] != last_bin ||
	    (tail.next != address && tail.next % WALK_PAGE_BYTES > MAX_HEAP_HEADER_BYTES &&
	     !walker->arenas.count && address % WALK_PAGE_BYTES > MAX_HEAP_HEADER_BYTES) ||
	    tail.system_bytes > tail.max_system_bytes || tail.system_bytes >> 48)
		return false;
	*out = (struct arena){ address,
			       tail.top,
			       tail.system_bytes,
			       bins,
			       tail.next,
			       address + tail_offset + sizeof tail,
			       .is_locked = head.lock != 0,
			       .is_contiguous = !(head.flags & NOT_CONTIGUOUS) };
	if (tail_offset == sizeof head)
		memcpy(out->fast_bins, head.fast_bins, sizeof out->fast_bins);
	return true;
}

static bool read_arena(struct walker *walker, uint64_t address, struct arena *out)
{
	for (size_t i = 0; i < LENGTH(tail_offsets); i++)
		if (read_arena_as(walker, address, tail_offsets[i], out))
			return true;
	return false;
}

/// Its start follows from the next arena, which is the same one if there is no other, and has the same
/// layout.
static bool read_main_arena(struct walker *walker, uint64_t last_links, struct arena *out)
{
	uint64_t tail = last_links - offsetof(struct arena_tail, bins[BIN_COUNT - 1]);
	for (size_t i = 0; i < LENGTH(tail_offsets); i++) {
		struct arena next;
		if (read_arena_as(walker, tail - tail_offsets[i], tail_offsets[i], out) &&
		    read_arena_as(walker, out->next, tail_offsets[i], &next))
			return true;
	}
	return false;
}

static bool is_libc(const struct proc_area *area)
{
	const char *name = basename(area->name);
	return starts_with(name, "libc.so.") || starts_with(name, "libc-2.");
}

/// Of several copies of libc, as dlmopen() brings, it takes the one with the largest heap.
static const struct proc_area *find_main_arena(struct walker *walker, struct arena *out)
{
	bool has_libc = false, has_names = false;
	ARRAY_EACH(area, walker->input->areas) {
		has_libc |= is_libc(area);
		has_names |= area->inode != 0;
	}
	const struct proc_area *found = NULL;
	ARRAY_EACH(area, walker->input->areas) {
		if (!area->writable || area->shared || (has_names && !area->inode) ||
		    has_libc != is_libc(area) ||
		    area->end - area->start > (has_names ? MAX_DATA_BYTES : MAX_UNNAMED_DATA_BYTES))
			continue;
		uint64_t word;
		for (uint64_t at = area->start;
		     at < area->end && reader_copy(&walker->reader, at, &word, sizeof word);
		     at += sizeof word) {
			struct arena arena;
			if (word != at - CHUNK_HEADER_BYTES || !read_main_arena(walker, at, &arena) ||
			    (!area->inode && arena.address % THREAD_HEAP_BYTES <= MAX_HEAP_HEADER_BYTES) ||
			    (found && arena.system_bytes <= out->system_bytes))
				continue;
			*out = arena;
			found = area;
		}
	}
	return found;
}

static bool are_plausible(const struct walker *walker, const struct parameters *found,
			  const struct arena *arena)
{
	if ((found->mapped_bytes | found->max_mapped_bytes) % WALK_PAGE_BYTES ||
	    found->mapped_bytes > found->max_mapped_bytes || found->max_mapped_bytes >> 48 ||
	    found->tcache_bin_count - 1 >= 76 || found->tcache_max_bytes > 8 * MIB ||
	    found->tcache_max_bytes < (found->tcache_bin_count - 1) * 16 || found->tcache_length > UINT16_MAX)
		return false;
	if (!arena->system_bytes)
		return !found->first_break && found->tcache_bin_count == 64;
	return loaded_area_at(walker->input->areas, found->first_break) &&
	       (!arena->is_contiguous || arena->top - found->first_break < arena->system_bytes);
}

/// They lie among the same library's variables as the main arena.
static bool find_parameters(struct walker *walker, const struct proc_area *area, const struct arena *arena,
			    struct parameters *out)
{
	for (uint64_t at = area->start; at + sizeof *out <= area->end; at += sizeof(uint64_t))
		if (reader_copy(&walker->reader, at, out, sizeof *out) && are_plausible(walker, out, arena))
			return true;
	return false;
}

static uint64_t align_chunk(uint64_t address)
{
	return (address + CHUNK_HEADER_BYTES - 1) & -(uint64_t)CHUNK_HEADER_BYTES;
}

/// `first_break` is 0 if it is unknown.
static void add_main_segment(struct walker *walker, const struct arena *arena, uint64_t first_break)
{
	if (!arena->system_bytes)
		return;
	if (!arena->is_contiguous) {
		const struct proc_area *area = loaded_area_at(walker->input->areas, first_break);
		if (area)
			array_add(&walker->segments, { { first_break, area->end, .is_main = true },
						       align_chunk(first_break),
						       .is_open_ended = true });
		return;
	}
	uint64_t end = arena->top + chunk_bytes(reader_word(&walker->reader, arena->top + sizeof(uint64_t)));
	uint64_t start = first_break ? first_break : end - arena->system_bytes;
	if (loaded_area_at(walker->input->areas, start) && arena->top - start < arena->system_bytes)
		array_add(&walker->segments, { { start, start + arena->system_bytes, .is_main = true },
					       align_chunk(start),
					       arena->top });
	else
		walker_add_fault(walker, arena->top,
				 "the free chunk at the heap's end, %#" PRIx64 ", has a wrong size",
				 arena->top);
}

static bool read_heap(struct walker *walker, uint64_t address, struct heap_header *header)
{
	return reader_copy(&walker->reader, address, header, sizeof *header) && header->size &&
	       header->size <= header->writable_size && header->writable_size <= 4 * GIB &&
	       (header->size | header->writable_size | header->previous) % WALK_PAGE_BYTES == 0 &&
	       header->arena % WALK_PAGE_BYTES - sizeof *header <= MAX_HEAP_HEADER_BYTES - sizeof *header;
}

/// The arena lies in its first heap, after the header, and so shows how long a header is.
static struct known_segment segment_of_heap(uint64_t address, const struct heap_header *header,
					    const struct arena *arena)
{
	return (struct known_segment){
		{ address, address + header->size },
		align_chunk(header->previous ? address + header->arena % WALK_PAGE_BYTES : arena->end),
		arena->top - address < header->size ? arena->top : 0
	};
}

/// Heaps are aligned to their largest size, which with the tunable glibc.malloc.hugetlb is four huge pages.
static uint64_t find_last_heap(struct walker *walker, const struct arena *arena)
{
	static const uint64_t alignments[] = { THREAD_HEAP_BYTES, 8 * MIB, 4 * GIB };
	struct heap_header header;
	for (size_t i = 0; i < LENGTH(alignments); i++) {
		uint64_t heap = arena->top & -alignments[i];
		if (read_heap(walker, heap, &header) && header.arena == arena->address &&
		    arena->top - heap < header.size)
			return heap;
	}
	return arena->top & -THREAD_HEAP_BYTES;
}

static void add_thread_segments(struct walker *walker, const struct arena *arena, struct map *seen)
{
	uint64_t bytes = 0, heap = find_last_heap(walker, arena);
	for (struct heap_header header; heap; heap = header.previous) {
		if (map_get(seen, heap) || !read_heap(walker, heap, &header) ||
		    header.arena != arena->address)
			break;
		map_put(seen, heap, true);
		array_add(&walker->segments, segment_of_heap(heap, &header, arena));
		bytes += header.size;
	}
	if (!heap && bytes == arena->system_bytes)
		return;
	walker->walk->missed_bytes += arena->system_bytes - LESSER(bytes, arena->system_bytes);
	if (heap && !walker->input->is_cut_off)
		walker_add_fault(walker, heap, "the header of the heap at %#" PRIx64 " makes no sense", heap);
	else if (!heap)
		walker_add_fault(walker, arena->address,
				 "the heaps of the arena at %#" PRIx64 " do not add up to its own count",
				 arena->address);
}

static int compare_segments(const void *a, const void *b)
{
	const struct known_segment *left = a, *right = b;
	return COMPARE(left->range.start, right->range.start);
}

void glibc_find_arenas(struct walker *walker)
{
	struct arena arena;
	const struct proc_area *area = find_main_arena(walker, &arena);
	if (!area)
		return;
	walker->walk->has_main_arena = true;
	array_add(&walker->arenas, arena);
	struct parameters parameters;
	walker->knows_totals = find_parameters(walker, area, &arena, &parameters);
	walker->expected_mapped_bytes = walker->knows_totals ? parameters.mapped_bytes : 0;
	add_main_segment(walker, &arena, walker->knows_totals ? parameters.first_break : 0);

	SCOPED(map) struct map seen = { 0 };
	for (uint64_t at = arena.next; at != walker->arenas.items->address; at = arena.next) {
		if (walker->arenas.count == MAX_ARENAS || map_get(&seen, at) ||
		    !read_arena(walker, at, &arena)) {
			walker_add_fault(walker, at,
					 "the list of arenas leads to %#" PRIx64 ", where there is none", at);
			break;
		}
		map_put(&seen, at, true);
		array_add(&walker->arenas, arena);
		add_thread_segments(walker, &arena, &seen);
	}
	array_sort(&walker->segments, compare_segments);
}

bool glibc_probe_thread_heap(struct walker *walker, uint64_t address, struct known_segment *out)
{
	struct heap_header header;
	struct arena arena = { 0 };
	if (address % THREAD_HEAP_BYTES || !read_heap(walker, address, &header) ||
	    (!read_arena(walker, header.arena, &arena) && !header.previous))
		return false;
	if (!header.previous)
		array_add(&walker->arenas, arena);
	*out = segment_of_heap(address, &header, &arena);
	return true;
}
