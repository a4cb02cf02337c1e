/// The resources that a stream of events has allocated and not yet freed.
#pragma once

#include "open/rtrace/reader.h"

struct live_entry {
	void *data; ///< The caller's, from malloc. NULL in a free slot.
	uint64_t order;
	uint32_t older; ///< The slot + 1 of an earlier allocation of the same id; or of the next free slot.
	uint32_t reference_count;
};

/// Start with only `trace` set.
struct live_set {
	const struct trace *trace;
	struct map latest[TRACE_MAX_BITS]; ///< For each resource, from id to slot + 1.
	ARRAY(struct live_entry) entries;
	uint32_t first_free;
	uint64_t added_count;
};

/// Takes an allocation, and gives the place for a pointer from malloc, which the caller must fill. NULL if
/// the event only adds a reference.
void **live_set_add(struct live_set *set, const struct trace_event *event);
/// Takes a free. If it ends an allocation, gives that one's data, which the caller frees.
void *live_set_remove(struct live_set *set, const struct trace_event *event);
/// Takes either, and keeps a whole `struct trace_event` as the data.
void live_set_follow(struct live_set *set, const struct trace_event *event);
/// Leaves only the live entries, in the order of their allocation. Nothing may be added or removed
/// afterwards.
void live_set_finish(struct live_set *set);
void drop_live_set(struct live_set *set);

/// What a trace never freed.
struct trace_leaks {
	struct trace_reader *reader;
	struct live_set set; ///< Finished. Each entry's data is a `struct trace_event`.
};

/// `leaks` starts zeroed, and is dropped even after an error.
MUST_USE struct error *trace_leaks_read(const char *path, struct trace_leaks *leaks);
/// Keeps only the blocks of the heap, unless the trace has a single resource type, and sorts them by address.
void trace_leaks_sort_blocks(struct trace_leaks *leaks);
void drop_trace_leaks(struct trace_leaks *leaks);
