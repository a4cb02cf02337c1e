/// Writes a trace in sp-rtrace's text format.
#pragma once

#include "open/rtrace/trace.h"

void text_write_header(const struct trace *trace, FILE *out);
/// The header, and all that comes before the events but comments.
void text_write_tables(const struct trace *trace, FILE *out);
/// Appends an event's own line and its arguments.
void text_format_call(const struct trace *trace, const struct trace_event *event, struct buffer *out);
/// Appends its frames.
void text_format_frames(const struct trace_event *event, struct buffer *out);
/// Writes and empties `text`.
void text_flush(struct buffer *text, FILE *out);
/// The whole of an event, with the empty line after it.
void text_write_event(const struct trace *trace, const struct trace_event *event, FILE *out);
