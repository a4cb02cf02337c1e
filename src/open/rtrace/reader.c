/// Reads the events of an sp-rtrace trace in the order in which they happened.
#include "open/rtrace/reader.h"

#include "base/memory.h"
#include "open/rtrace/input.h"
#include "open/rtrace/source.h"

#include <errno.h>
#include <string.h>

/// Follows timestamps, which start again every 24 hours.
struct stopwatch {
	uint32_t last_ms;
	uint64_t elapsed_ms;
};

/// A stretch of the spool whose events are in order. Each group of a compressed trace is one.
struct stretch {
	uint64_t offset, end;
	uint64_t index; ///< Of the event at `offset`, as is the time.
	uint32_t time_ms;
};

/// Precedes each packed event in the spool.
struct spooled {
	uint64_t bytes;
	struct trace_event event;
};

struct trace_reader {
	struct trace trace;
	struct source source;
	bool is_binary;
	bool sorts_by_index; ///< The clock started again during the trace, so times do not give the order.
	struct trace_extent extent;
	struct stopwatch stopwatch;
	int failure;

	FILE *spool; ///< NULL if the file is in order.
	ARRAY(struct stretch) stretches; ///< A heap, with the earliest first.
	struct buffer packed;
};

static void stopwatch_see(struct stopwatch *stopwatch, uint32_t time_ms)
{
	uint32_t step_ms = (time_ms % DAY_MS + DAY_MS - stopwatch->last_ms % DAY_MS) % DAY_MS;
	if (!time_ms || (stopwatch->last_ms && step_ms > DAY_MS - 60 * 1000))
		return; // Threads may be a little out of order.
	stopwatch->elapsed_ms += stopwatch->last_ms ? step_ms : 0;
	stopwatch->last_ms = time_ms;
}

static struct error *start_pass(struct trace_reader *reader)
{
	rewind(reader->source.file);
	reader->source.last_index = 0;
	return reader->is_binary ? binary_source_start(&reader->source) : text_source_start(&reader->source);
}

static const char *terminated(struct buffer *text)
{
	array_reserve(text, text->count + 1);
	text->items[text->count] = '\0';
	return (const char *)text->items;
}

static bool next_in_file(struct trace_reader *reader, struct trace_event *event)
{
	struct source *source = &reader->source;
	if (!(reader->is_binary ? binary_source_next(source, event) : text_source_next(source, event)))
		return false;
	event->frames = source->frames.items;
	event->frame_count = (uint32_t)source->frames.count;
	event->function = terminated(&source->function);
	event->arguments = terminated(&source->arguments);
	event->names = terminated(&source->names);
	return true;
}

static bool is_before(const struct trace_reader *reader, const struct stretch *a, const struct stretch *b)
{
	return reader->sorts_by_index || a->time_ms == b->time_ms ? a->index < b->index
								  : a->time_ms < b->time_ms;
}

static struct stretch place_of(const struct trace_event *event)
{
	return (struct stretch){ .index = event->index, .time_ms = event->time_ms };
}

/// A binary trace's heap status leaves these two to its reader.
static void note_block(struct trace *trace, const struct trace_event *event)
{
	uint64_t *status = trace->heap_status;
	if (event->is_free || event->resource >= trace->resources.count ||
	    strcmp(trace->resources.items[event->resource].name, "memory") != 0)
		return;
	status[HEAP_LOWEST] = status[HEAP_LOWEST] ? LESSER(status[HEAP_LOWEST], event->id) : event->id;
	status[HEAP_HIGHEST] = GREATER(status[HEAP_HIGHEST], event->id);
}

/// Fills the tables and the extent, and says whether the events are in order.
static bool survey(struct trace_reader *reader)
{
	struct stopwatch stopwatch = { 0 };
	struct stretch last = { 0 }, first = { .index = UINT64_MAX }, final = { 0 };
	uint32_t earliest_ms = UINT32_MAX, latest_ms = 0;
	bool by_index = true, by_time = true;
	for (struct trace_event event; next_in_file(reader, &event); reader->extent.event_count++) {
		struct stretch place = place_of(&event);
		reader->extent.allocation_count += !event.is_free;
		by_index &= place.index >= last.index;
		by_time &= !is_before(reader, &place, &last);
		first = place.index < first.index ? place : first;
		final = place.index >= final.index ? place : final;
		earliest_ms = event.time_ms ? LESSER(earliest_ms, event.time_ms) : earliest_ms;
		latest_ms = GREATER(latest_ms, event.time_ms);
		stopwatch_see(&stopwatch, event.time_ms);
		if (reader->is_binary)
			note_block(&reader->trace, &event);
		last = place;
	}
	bool has_wrapped = latest_ms && (first.time_ms > earliest_ms + 60 * 1000 ||
					 (final.time_ms && final.time_ms + 60 * 1000 < latest_ms));
	reader->sorts_by_index = has_wrapped && latest_ms - earliest_ms > DAY_MS / 2;
	bool is_in_order = reader->is_binary || (reader->sorts_by_index ? by_index : by_time);
	reader->extent.first_time_ms = reader->sorts_by_index || !latest_ms ? first.time_ms : earliest_ms;
	if (is_in_order)
		reader->extent.duration_ms = stopwatch.elapsed_ms;
	else if (latest_ms)
		reader->extent.duration_ms = reader->sorts_by_index
						     ? (final.time_ms + DAY_MS - first.time_ms) % DAY_MS
						     : latest_ms - earliest_ms;
	return is_in_order;
}

static void sift_down(struct trace_reader *reader, size_t at)
{
	struct stretch *heap = reader->stretches.items;
	for (size_t child; (child = 2 * at + 1) < reader->stretches.count; at = child) {
		child += child + 1 < reader->stretches.count &&
			 is_before(reader, &heap[child + 1], &heap[child]);
		if (!is_before(reader, &heap[child], &heap[at]))
			return;
		struct stretch parent = heap[at];
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static struct error *spool_events(struct trace_reader *reader)
{
	TRY(scratch_open(&reader->spool));
	struct stretch last = { 0 };
	uint64_t offset = 0;
	for (struct trace_event event; next_in_file(reader, &event); last = place_of(&event)) {
		struct stretch place = place_of(&event);
		place.offset = offset;
		if (!offset || is_before(reader, &place, &last))
			array_add(&reader->stretches, place);
		reader->packed.count = 0;
		trace_event_pack(&event, &reader->packed);
		uint64_t bytes = reader->packed.count;
		fwrite(&bytes, sizeof bytes, 1, reader->spool);
		fwrite(reader->packed.items, 1, bytes, reader->spool);
		offset += sizeof bytes + bytes;
		reader->stretches.items[reader->stretches.count - 1].end = offset;
	}
	for (size_t i = reader->stretches.count; i--;)
		sift_down(reader, i);
	return stream_check(reader->spool, scratch_folder());
}

static bool read_spool(struct trace_reader *reader, void *bytes, size_t size, uint64_t offset)
{
	if (pread(fileno(reader->spool), bytes, size, (off_t)offset) != (ssize_t)size)
		reader->failure = errno ? errno : EIO;
	return !reader->failure;
}

static bool next_in_spool(struct trace_reader *reader, struct trace_event *event)
{
	struct stretch *first = reader->stretches.items;
	struct spooled head;
	if (!reader->stretches.count || !read_spool(reader, &head, sizeof head, first->offset) ||
	    !read_spool(reader, reader->packed.items, head.bytes, first->offset + sizeof head.bytes))
		return false;
	*event = *trace_event_unpack(reader->packed.items);
	first->offset += sizeof head.bytes + head.bytes;
	if (first->offset == first->end) {
		*first = reader->stretches.items[--reader->stretches.count];
	} else if (read_spool(reader, &head, sizeof head, first->offset)) {
		first->index = head.event.index;
		first->time_ms = head.event.time_ms;
	}
	sift_down(reader, 0);
	return true;
}

static struct error *prepare(struct trace_reader *reader)
{
	reader->is_binary = getc(reader->source.file) == BINARY_FIRST_BYTE;
	reader->source.trace = &reader->trace;
	reader->source.is_first_pass = true;
	TRY(start_pass(reader));
	bool is_in_order = survey(reader);
	TRY(trace_reader_check(reader));
	if (reader->source.damage)
		tool_warn("%s", reader->source.damage);
	reader->source.is_first_pass = false;
	TRY(start_pass(reader));
	return is_in_order ? NULL : spool_events(reader);
}

struct error *trace_reader_open(const char *path, struct trace_reader **out)
{
	SCOPED(trace_reader) struct trace_reader *reader = NEW(struct trace_reader);
	TRY(input_open(path, &reader->source.file));
	TRY(error_wrap(prepare(reader), "reading %s", path ? path : "standard input"));
	*out = TAKE(reader);
	return NULL;
}

void trace_reader_free(struct trace_reader *reader)
{
	if (!reader)
		return;
	drop_file(&reader->source.file);
	drop_source(&reader->source);
	drop_trace(&reader->trace);
	drop_file(&reader->spool);
	array_free(&reader->stretches);
	array_free(&reader->packed);
	free(reader);
}

struct trace *trace_reader_tables(struct trace_reader *reader)
{
	return &reader->trace;
}

struct trace_extent trace_reader_extent(const struct trace_reader *reader)
{
	return reader->extent;
}

const char *trace_reader_damage(const struct trace_reader *reader)
{
	return reader->source.damage;
}

bool trace_reader_next(struct trace_reader *reader, struct trace_event *event)
{
	if (!(reader->spool ? next_in_spool(reader, event) : next_in_file(reader, event)))
		return false;
	stopwatch_see(&reader->stopwatch, event->time_ms);
	return true;
}

uint64_t trace_reader_elapsed_ms(const struct trace_reader *reader)
{
	return LESSER(reader->stopwatch.elapsed_ms, reader->extent.duration_ms);
}

struct error *trace_reader_check(const struct trace_reader *reader)
{
	int failure = ferror(reader->source.file) ? EIO : reader->failure;
	return failure ? error_from_errno(failure, "cannot read the trace") : NULL;
}
