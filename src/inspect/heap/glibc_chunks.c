/// Walks from chunk to chunk in one of glibc's segments, and recognises the chunks that have a mapping each.
///
/// A chunk is in use if the next one says so. Those in a thread's cache or a fast bin seem to be too, and are
/// taken out later.
#include "base/units.h"
#include "inspect/heap/walker.h"
#include "measure/loaded_files.h"

#include <inttypes.h>

enum {
	/// So many chunks in a row that agree with each other are taken for real ones.
	CONVINCING_CHUNKS = 12,
	PROGRESS_CHUNKS = 4096,
};

enum step {
	STEP_CHUNK,
	STEP_END, ///< The top chunk, or the markers that close a thread's heap.
	STEP_FENCE, ///< The markers before a gap in the main arena.
	STEP_UNREADABLE,
	STEP_BAD_SIZE,
	STEP_BAD_FOOTER,
};

struct chunk_pair {
	struct chunk chunk;
	bool is_free;
};

static inline bool read_header(struct walker *walker, uint64_t address, struct chunk *out)
{
	return reader_copy(&walker->reader, address, out, CHUNK_HEADER_BYTES);
}

/// Checks the chunk at `at` against the header of the next.
static inline enum step examine(struct walker *walker, const struct known_segment *segment, uint64_t at,
				struct chunk_pair *out)
{
	const uint64_t end = segment->range.end;
	if (end - at < sizeof out->chunk)
		return STEP_BAD_SIZE;
	if (!reader_copy(&walker->reader, at, &out->chunk, sizeof out->chunk))
		return STEP_UNREADABLE;
	uint64_t size = chunk_bytes(out->chunk.size);
	unsigned wrong_flags = segment->range.is_main ? IS_MAPPED | IN_THREAD_ARENA : IS_MAPPED;
	if (!size || size % CHUNK_HEADER_BYTES || size > end - at || out->chunk.size & wrong_flags)
		return STEP_BAD_SIZE;
	if (segment->top ? at == segment->top : size == end - at)
		return size == end - at || segment->is_open_ended ? STEP_END : STEP_BAD_SIZE;
	if (size + CHUNK_HEADER_BYTES > end - at || (at < segment->top && at + size > segment->top))
		return STEP_BAD_SIZE;

	struct chunk next;
	if (!read_header(walker, at + size, &next))
		return STEP_UNREADABLE;
	// A size that is itself wrong says nothing about this chunk.
	out->is_free = !(next.size & PREVIOUS_IN_USE) && next.size <= end - at;
	if (!segment->range.is_main && !chunk_bytes(next.size) && at + size + CHUNK_HEADER_BYTES == end)
		return STEP_END;
	if (size < MIN_CHUNK_BYTES)
		return segment->range.is_main && next.size == (CHUNK_HEADER_BYTES | PREVIOUS_IN_USE)
			       ? STEP_FENCE
			       : STEP_BAD_SIZE;
	return out->is_free && next.previous_size != size ? STEP_BAD_FOOTER : STEP_CHUNK;
}

static bool is_convincing(struct walker *walker, const struct known_segment *segment, uint64_t at)
{
	for (int count = 0; count < CONVINCING_CHUNKS; count++) {
		struct chunk_pair pair;
		enum step step = examine(walker, segment, at, &pair);
		if (step != STEP_CHUNK)
			return step == STEP_END || (step == STEP_FENCE && count);
		if (!segment->range.is_main && pair.is_free == !!(pair.chunk.size & IN_THREAD_ARENA))
			return false;
		at += chunk_bytes(pair.chunk.size);
	}
	return true;
}

/// The first place above `start` from which chunks follow each other again, or the segment's end.
static uint64_t find_next_chunk(struct walker *walker, const struct known_segment *segment, uint64_t start)
{
	struct chunk chunk;
	for (uint64_t at = start + CHUNK_HEADER_BYTES; at < segment->range.end; at += CHUNK_HEADER_BYTES) {
		if (!read_header(walker, at, &chunk))
			break;
		if (chunk.size >= MIN_CHUNK_BYTES &&
		    chunk.size < segment->range.end - at + CHUNK_HEADER_BYTES &&
		    is_convincing(walker, segment, at))
			return at;
	}
	return segment->range.end;
}

static void add_chunk(struct walker *walker, uint64_t at, const struct chunk_pair *pair)
{
	uint64_t size = chunk_bytes(pair->chunk.size);
	if (pair->is_free) {
		walker->walk->free_bytes += size;
		walker->sums.addresses += at;
		walker->sums.nexts += pair->chunk.next;
		walker->sums.previouses += pair->chunk.previous;
		return;
	}
	size -= sizeof pair->chunk.size;
	array_add(&walker->walk->blocks, { at + CHUNK_HEADER_BYTES, size });
	if (may_be_tcache(size))
		glibc_consider_tcache(walker, at + CHUNK_HEADER_BYTES, size);
}

/// `before` is the chunk that led to this one, or 0.
static void report_fault(struct walker *walker, enum step step, uint64_t at, uint64_t before,
			 const struct chunk *chunk)
{
	if (step == STEP_UNREADABLE) {
		if (!walker->input->is_cut_off)
			walker_add_fault(walker, at,
					 "the chunk at %#" PRIx64 " leads to memory that cannot be read", at);
	} else if (step == STEP_BAD_FOOTER) {
		at += chunk_bytes(chunk->size);
		walker_add_fault(walker, at,
				 "the chunk at %#" PRIx64 " says that the block before it, at %#" PRIx64
				 ", is free, but gives another size for it",
				 at, at - chunk_bytes(chunk->size) + CHUNK_HEADER_BYTES);
	} else if (before) {
		walker_add_fault(walker, at,
				 "the chunk at %#" PRIx64
				 " has an impossible size, as after a write past the end of "
				 "the block at %#" PRIx64,
				 at, before + CHUNK_HEADER_BYTES);
	} else {
		walker_add_fault(walker, at, "the chunk at %#" PRIx64 " has an impossible size", at);
	}
}

/// The markers are two or three headers without a body.
static uint64_t pass_fence(struct walker *walker, uint64_t at, uint64_t end)
{
	for (int count = 0; count < 3 && at < end; count++, at += CHUNK_HEADER_BYTES)
		if (chunk_bytes(reader_word(&walker->reader, at + sizeof(uint64_t))) != CHUNK_HEADER_BYTES)
			break;
	return at;
}

/// Passes what is no chunk, and returns where to go on.
static uint64_t skip(struct walker *walker, struct known_segment *segment, enum step step, uint64_t at)
{
	if (step == STEP_FENCE && segment->is_open_ended)
		return segment->range.end = pass_fence(walker, at, segment->range.end);
	uint64_t next = step == STEP_UNREADABLE ? segment->range.end : find_next_chunk(walker, segment, at);
	array_add(&walker->walk->skipped, { at, next });
	walker->walk->missed_bytes += step == STEP_FENCE ? 0 : next - at;
	return next;
}

static void find_top(const struct walker *walker, struct known_segment *segment)
{
	uint64_t top = walker->walk->has_main_arena ? walker->arenas.items->top : 0;
	if (segment->is_open_ended && top >= segment->first_chunk && top < segment->range.end)
		segment->top = top;
}

uint64_t glibc_walk_segment(struct walker *walker, struct known_segment segment)
{
	const uint64_t start = segment.range.start, done_bytes = walker->done_bytes;
	find_top(walker, &segment);
	for (uint64_t at = segment.first_chunk, before = 0, count = 0; at < segment.range.end;) {
		struct chunk_pair pair;
		enum step step = examine(walker, &segment, at, &pair);
		if (step == STEP_CHUNK) {
			add_chunk(walker, at, &pair);
			before = at;
			at += chunk_bytes(pair.chunk.size);
		} else if (step == STEP_END) {
			walker->walk->free_bytes += chunk_bytes(pair.chunk.size);
			if (segment.is_open_ended)
				segment.range.end = at + chunk_bytes(pair.chunk.size);
			break;
		} else {
			if (step != STEP_FENCE)
				report_fault(walker, step, at, before, &pair.chunk);
			at = skip(walker, &segment, step, at);
			before = 0;
		}
		if (++count % PROGRESS_CHUNKS == 0) {
			walker->done_bytes = done_bytes + at - start;
			walker_report_progress(walker);
		}
	}
	walker->done_bytes = done_bytes + segment.range.end - start;
	walker->main_bytes += segment.range.is_main ? segment.range.end - start : 0;
	array_add(&walker->walk->segments, segment.range);
	return segment.range.end;
}

bool glibc_probe_main_segment(struct walker *walker, uint64_t address, uint64_t limit)
{
	struct known_segment segment = { { address, limit, .is_main = true },
					 address,
					 .is_open_ended = true };
	find_top(walker, &segment);
	struct chunk first;
	return read_header(walker, address, &first) && !first.previous_size && first.size & PREVIOUS_IN_USE &&
	       is_convincing(walker, &segment, address);
}

/// The end of the mapping at `base`, if a chunk at `at` fits it. From glibc 2.43 on, the size leaves out the
/// room for a following header.
static uint64_t end_of_mapping(struct walker *walker, uint64_t base, uint64_t at, uint64_t *size)
{
	struct chunk chunk;
	// The lowest bit of the offset marks huge pages.
	if (!read_header(walker, at, &chunk) || (chunk.size & CHUNK_FLAGS) != IS_MAPPED || chunk.size >> 47 ||
	    chunk_bytes(chunk.size) < MIN_CHUNK_BYTES || (chunk.previous_size & ~UINT64_C(1)) != at - base)
		return 0;
	uint64_t end = at + chunk_bytes(chunk.size);
	bool is_short = end % WALK_PAGE_BYTES;
	*size = chunk_bytes(chunk.size) - (is_short ? sizeof chunk.size : CHUNK_HEADER_BYTES);
	end += is_short ? CHUNK_HEADER_BYTES : 0;
	return end % WALK_PAGE_BYTES ? 0 : end;
}

/// memalign() leaves the first header behind and writes a second, just before the aligned block.
static uint64_t find_aligned_chunk(struct walker *walker, uint64_t base, uint64_t end)
{
	uint64_t words[4], size, tried = 0;
	if (!reader_copy(&walker->reader, base + CHUNK_HEADER_BYTES, words, sizeof words) ||
	    words[0] | words[1] | words[2] | words[3])
		return base;
	for (uint64_t alignment = 2 * (uint64_t)MIN_CHUNK_BYTES; alignment < end - base; alignment *= 2) {
		uint64_t at = (base | (alignment - 1)) + 1 - CHUNK_HEADER_BYTES;
		if (at != tried && at < end && end_of_mapping(walker, base, at, &size))
			return at;
		tried = at;
	}
	return base;
}

uint64_t glibc_probe_mapped_chunk(struct walker *walker, uint64_t address, uint64_t limit)
{
	uint64_t size, end = end_of_mapping(walker, address, address, &size);
	if (!end)
		return 0;
	uint64_t at = find_aligned_chunk(walker, address, end);
	end = end_of_mapping(walker, address, at, &size);
	if (end <= address || end > limit || !loaded_area_at(walker->input->areas, end - 1))
		return 0;
	array_add(&walker->walk->blocks, { at + CHUNK_HEADER_BYTES, size });
	array_add(&walker->walk->mapped_chunks, { address, end });
	walker->mapped_bytes += end - address;
	walker->done_bytes += end - address;
	return end;
}
