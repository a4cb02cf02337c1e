/// Writes sp-rtrace's binary format 2.0, in this machine's byte order. The caller checks the stream.
#pragma once

#include "open/rtrace/trace.h"

struct binary_process {
	const char *name;
	uint32_t pid, depth;
	uint64_t started_unix_us;
};

/// The handshake, the process, and the modules, contexts and resources of `tables`.
void binary_write_start(const struct binary_process *process, const struct trace *tables, FILE *out);
void binary_write_mapping(const struct trace_mapping *mapping, FILE *out);
void binary_write_attachment(const struct trace_attachment *attachment, FILE *out);
/// The lowest and highest block are left to the reader.
void binary_write_heap_status(const uint64_t status[HEAP_FIELD_COUNT], FILE *out);
/// The event's index is its position, and its frames' names are lost.
void binary_write_event(const struct trace_event *event, FILE *out);
