/// Filters the events of an event log by the user's selectors, as a stream.
#pragma once

#include "profile/log/reader.h"
#include "query/query.h"

/// Beyond the selectors. A zeroed one lets all pass.
struct event_limits {
	uint64_t min_bytes, max_bytes;
};

struct event_stream;

/// With a context, a pattern or a size, it gives the allocations that match and their releases, and its
/// memory grows with those that are live. Without a resource it gives all. `from` and `to` are times or
/// marks. `log` must outlive the result.
MUST_USE struct error *event_stream_new(struct log_reader *log, const struct selection *selection,
					const struct stack_options *options, struct event_limits limits,
					struct event_stream **out);
void event_stream_free(struct event_stream *stream);
DEFINE_DROP(event_stream)

/// Names the events' nodes; its profile has their rows.
const struct stacks *event_stream_stacks(const struct event_stream *stream);
bool event_stream_next(struct event_stream *stream, struct log_event *event);
