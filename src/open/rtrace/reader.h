/// Reads a binary or text trace as a stream, in the order in which its events happened.
///
/// Opening reads the whole file once, since a mapping may come after the events that need it.
#pragma once

#include "base/error.h"
#include "open/rtrace/trace.h"

struct trace_extent {
	uint64_t event_count, allocation_count;
	uint32_t first_time_ms;
	uint64_t duration_ms; ///< 0 without timestamps.
};

struct trace_reader;

/// `path` as for input_open(). What can be read of a damaged trace is read, with a warning.
MUST_USE struct error *trace_reader_open(const char *path, struct trace_reader **out);
void trace_reader_free(struct trace_reader *reader);
DEFINE_DROP(trace_reader)

struct trace *trace_reader_tables(struct trace_reader *reader);
struct trace_extent trace_reader_extent(const struct trace_reader *reader);
/// What was warned of, or NULL.
const char *trace_reader_damage(const struct trace_reader *reader);

/// False at the end. The event is valid until the next call.
bool trace_reader_next(struct trace_reader *reader, struct trace_event *event);
/// The time from the first event to the latest that was read. Unlike timestamps, it goes on past 24 hours.
uint64_t trace_reader_elapsed_ms(const struct trace_reader *reader);
/// After the last event: whether the disk failed.
MUST_USE struct error *trace_reader_check(const struct trace_reader *reader);
