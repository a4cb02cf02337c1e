/// A trace of sp-rtrace: the tables, which stay in memory, and the events, which pass by.
#pragma once

#include "base/intern.h"
#include "base/scope.h"

enum {
	TRACE_MAX_BITS = 32, ///< Resources and contexts are bits of one word.
	TRACE_MAX_FRAMES = 253,
	DAY_MS = 24 * 60 * 60 * 1000,
};

enum trace_filter {
	FILTER_LEAKS = 1 << 0,
	FILTER_COMPRESS = 1 << 1,
	FILTER_RESOLVE = 1 << 2,
};

/// The header's keys, in their order. Index into `trace_keys`.
enum trace_key {
	KEY_VERSION,
	KEY_ARCH,
	KEY_TIMESTAMP,
	KEY_PROCESS,
	KEY_PID,
	KEY_FILTER,
	KEY_DEPTH,
	KEY_ORIGIN,
	KEY_COUNT,
};

/// Index into `heap_status_labels`. Those before HEAP_FIRST_COUNTER are addresses.
enum heap_status_field {
	HEAP_BOTTOM,
	HEAP_TOP,
	HEAP_LOWEST,
	HEAP_HIGHEST,
	HEAP_FIRST_COUNTER,
	HEAP_KEEPCOST = 13,
	HEAP_FIELD_COUNT,
};

extern const char *const trace_keys[KEY_COUNT];
extern const char *const heap_status_labels[HEAP_FIELD_COUNT];

struct trace_resource {
	uint32_t bit;
	const char *name, *description;
	bool is_counted; ///< Allocating a live id adds a reference.
};

struct trace_mapping {
	uint64_t start, end;
	const char *path;
};

struct trace_module {
	uint32_t id, major, minor;
	const char *name;
};

struct trace_context {
	uint32_t bit;
	const char *name;
};

struct trace_attachment {
	const char *name, *path;
};

struct trace_comment {
	uint64_t after_index; ///< Of the event before it, or 0.
	const char *text;
};

/// A zeroed one is empty. Its strings are in `strings`.
struct trace {
	struct string_pool strings;
	const char *header[KEY_COUNT]; ///< NULL where absent, and for KEY_FILTER.
	unsigned filters;
	ARRAY(struct trace_attachment) attachments;
	ARRAY(struct trace_module) modules;
	ARRAY(struct trace_context) contexts;
	ARRAY(struct trace_resource) resources;
	ARRAY(struct trace_mapping) mappings;
	ARRAY(struct trace_comment) comments;
	bool has_heap_status;
	uint64_t heap_status[HEAP_FIELD_COUNT];
};

/// Borrows all that it points to.
struct trace_event {
	uint64_t index, id, size;
	uint32_t resource; ///< A row of the trace's resources.
	uint32_t context; ///< A mask.
	uint32_t time_ms; ///< 0 for none.
	uint32_t frame_count;
	bool is_free;
	const uint64_t *frames; ///< Return addresses, innermost first.
	const char *function;
	const char *arguments; ///< Lines of `NAME = VALUE`, each with its newline.
	const char *names; ///< Empty, or for each frame a line with what follows its address.
};

/// A copy of `text` that lives as long as the trace.
const char *trace_keep(struct trace *trace, const char *text);
/// The last mapping that holds `address`, or NULL.
const struct trace_mapping *trace_mapping_at(const struct trace *trace, uint64_t address);
/// Each ignores what the trace has already.
void trace_add_mapping(struct trace *trace, uint64_t start, uint64_t end, const char *path);
void trace_add_context(struct trace *trace, uint32_t bit, const char *name);
void trace_add_resource(struct trace *trace, struct trace_resource resource);
void drop_trace(struct trace *trace);

/// Appends the event and all that it points to, as a multiple of 8 bytes.
void trace_event_pack(const struct trace_event *event, struct buffer *out);
/// Makes the pointers of a packed event right for where it now lies.
struct trace_event *trace_event_unpack(void *packed);

/// Takes the next line of `*lines`, such as an event's names, without its newline. The caller frees it.
char *lines_take(const char **lines);
