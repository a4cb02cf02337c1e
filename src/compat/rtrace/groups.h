/// Groups events by their backtrace. Their lines wait on disk, so memory follows the distinct backtraces.
#pragma once

#include "base/error.h"
#include "open/rtrace/trace.h"

struct group_order {
	bool by_count, descending;
};

struct trace_groups;

/// `trace` must outlive the result.
struct trace_groups *trace_groups_new(const struct trace *trace);
void trace_groups_free(struct trace_groups *groups);
DEFINE_DROP(trace_groups)

MUST_USE struct error *trace_groups_add(struct trace_groups *groups, const struct trace_event *event);
/// Called once, after the last event.
MUST_USE struct error *trace_groups_write(struct trace_groups *groups, struct group_order order, FILE *out);
