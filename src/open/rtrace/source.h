/// Takes the events of either format from a file, in the file's order. Others use reader.h.
#pragma once

#include "base/error.h"
#include "open/rtrace/trace.h"

enum {
	BINARY_FIRST_BYTE = 0xf0
};

struct source {
	FILE *file;
	struct trace *trace;
	bool is_first_pass; ///< The one that fills the tables, and warns.
	uint64_t last_index;
	char *damage; ///< What the first pass could not read, or NULL.

	// What the latest event points to.
	ARRAY(uint64_t) frames;
	struct buffer function, arguments, names;

	// Binary.
	bool is_big_endian, has_packet;
	unsigned pointer_bytes;
	char packet_type[4];
	struct buffer packet;

	// Text.
	struct buffer line;
	uint64_t line_number, stray_count;
	const char *held_line; ///< Read, and not yet used.
	uint64_t sharing_count; ///< How many more events have the frames of the last.
};

/// Leaves the file open.
static inline void drop_source(struct source *source)
{
	array_free(&source->frames);
	array_free(&source->function);
	array_free(&source->arguments);
	array_free(&source->names);
	array_free(&source->packet);
	array_free(&source->line);
	free(source->damage);
}

/// Each `_start` is called with the file at its first byte. Each `_next` is false at the end.
MUST_USE struct error *binary_source_start(struct source *source);
bool binary_source_next(struct source *source, struct trace_event *event);
MUST_USE struct error *text_source_start(struct source *source);
bool text_source_next(struct source *source, struct trace_event *event);

/// Whether `line` is the first of a text trace.
bool text_is_header(const char *line);
/// Fills the header's fields from a line, which it changes.
void text_parse_header(char *line, struct trace *trace);
/// What follows the address if `line` is a frame's, or else NULL.
const char *text_parse_frame(const char *line, uint64_t *address);
