/// Reads sp-rtrace's binary format 2.0, in either byte order and with either size of pointer.
#include "base/memory.h"
#include "open/rtrace/source.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

enum {
	MAX_PACKET_BYTES = 1 << 20,
	KIND_FREE = 1,
};

/// The rest of a packet. Reading past its end gives zeroes.
struct cursor {
	struct source *source;
	const uint8_t *at, *end;
	bool is_short;
};

static uint64_t take_number(struct cursor *cursor, size_t bytes)
{
	if ((size_t)(cursor->end - cursor->at) < bytes) {
		cursor->is_short = true;
		return 0;
	}
	uint64_t number = 0;
	for (size_t i = 0; i < bytes; i++)
		number = number << 8 | cursor->at[cursor->source->is_big_endian ? i : bytes - 1 - i];
	cursor->at += bytes;
	return number;
}

static uint32_t take_word(struct cursor *cursor)
{
	return (uint32_t)take_number(cursor, 4);
}

static uint64_t take_pointer(struct cursor *cursor)
{
	return take_number(cursor, cursor->source->pointer_bytes);
}

/// Appends a string, without a terminator. A line break in it would forge a record of the text format.
static void take_text(struct cursor *cursor, struct buffer *out)
{
	size_t stated = take_number(cursor, 2), bytes = stated ? stated : 2;
	if ((size_t)(cursor->end - cursor->at) < bytes) {
		cursor->is_short = true;
		return;
	}
	for (size_t i = 0; i < stated && cursor->at[i]; i++)
		array_add(out, cursor->at[i] == '\n' || cursor->at[i] == '\r' ? '?' : cursor->at[i]);
	cursor->at += bytes;
}

static const char *take_kept_text(struct cursor *cursor)
{
	SCOPED(array) struct buffer text = { 0 };
	take_text(cursor, &text);
	array_add(&text, 0);
	return trace_keep(cursor->source->trace, (char *)text.items);
}

static const char *keep_number(struct trace *trace, uint32_t number)
{
	char text[16];
	snprintf(text, sizeof text, "%" PRIu32, number);
	return trace_keep(trace, text);
}

static void read_process(struct cursor *cursor, struct trace *trace)
{
	trace->header[KEY_PID] = keep_number(trace, take_word(cursor));
	time_t seconds = take_word(cursor);
	struct tm date = { 0 };
	char text[64];
	localtime_r(&seconds, &date);
	snprintf(text, sizeof text, "%d.%d.%d %02d:%02d:%02d", date.tm_year + 1900, date.tm_mon + 1,
		 date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);
	trace->header[KEY_TIMESTAMP] = trace_keep(trace, text);
	take_word(cursor);
	trace->header[KEY_DEPTH] = keep_number(trace, take_word(cursor));
	trace->header[KEY_PROCESS] = take_kept_text(cursor);
}

static void read_module(struct cursor *cursor, struct trace *trace)
{
	uint32_t id = take_word(cursor), version = take_word(cursor);
	array_add(&trace->modules, { id, version >> 16, version & 0xffff, take_kept_text(cursor) });
}

static uint32_t resource_bit(uint32_t number)
{
	return number - 1 < TRACE_MAX_BITS ? UINT32_C(1) << (number - 1) : 0;
}

static void read_resource(struct cursor *cursor, struct trace *trace)
{
	struct trace_resource resource = { .bit = resource_bit(take_word(cursor)) };
	resource.is_counted = take_word(cursor) & 1;
	resource.name = take_kept_text(cursor);
	resource.description = take_kept_text(cursor);
	if (resource.bit)
		trace_add_resource(trace, resource);
}

static void read_context(struct cursor *cursor, struct trace *trace)
{
	uint32_t bit = take_word(cursor);
	trace_add_context(trace, bit, take_kept_text(cursor));
}

static void read_mapping(struct cursor *cursor, struct trace *trace)
{
	uint64_t start = take_pointer(cursor), end = take_pointer(cursor);
	trace_add_mapping(trace, start, end, take_kept_text(cursor));
}

static void read_attachment(struct cursor *cursor, struct trace *trace)
{
	const char *name = take_kept_text(cursor);
	array_add(&trace->attachments, { name, take_kept_text(cursor) });
}

/// The original tracer cuts the two addresses to 32 bits.
static void read_heap_status(struct cursor *cursor, struct trace *trace)
{
	size_t address_bytes = cursor->end - cursor->at >= 56 ? 8 : 4;
	trace->has_heap_status = true;
	trace->heap_status[HEAP_BOTTOM] = take_number(cursor, address_bytes);
	trace->heap_status[HEAP_TOP] = take_number(cursor, address_bytes);
	for (size_t i = HEAP_FIRST_COUNTER; i < HEAP_FIELD_COUNT; i++)
		trace->heap_status[i] = take_word(cursor);
}

static const struct {
	char type[5];
	void (*read)(struct cursor *cursor, struct trace *trace);
} table_packets[] = {
	{ "PINF", read_process },     { "MINF", read_module },  { "RESR", read_resource },
	{ "CTXR", read_context },     { "MMAP", read_mapping }, { "FILE", read_attachment },
	{ "HINF", read_heap_status }, { "OCFG", NULL },         { "NLIB", NULL },
};

static bool note_damage(struct source *source, const char *what)
{
	if (source->is_first_pass && !source->damage)
		source->damage = string_format("the trace %s after event %" PRIu64, what, source->last_index);
	return false;
}

static bool read_packet(struct source *source)
{
	uint8_t head[8];
	size_t got = fread_unlocked(head, 1, sizeof head, source->file);
	if (got < sizeof head)
		return got && note_damage(source, "is cut off");
	struct cursor cursor = { source, head, head + sizeof head };
	uint32_t type = take_word(&cursor), bytes = take_word(&cursor);
	for (size_t i = 0; i < 4; i++)
		source->packet_type[i] = (char)(type >> 8 * i);
	if (bytes > MAX_PACKET_BYTES) {
		fseeko(source->file, 0, SEEK_END);
		return note_damage(source, "is damaged");
	}
	array_reserve(&source->packet, (size_t)bytes + 1);
	source->packet.count = fread_unlocked(source->packet.items, 1, bytes, source->file);
	return source->packet.count == bytes || note_damage(source, "is cut off");
}

static bool packet_is(const struct source *source, const char *type)
{
	return memcmp(source->packet_type, type, sizeof source->packet_type) == 0;
}

static void read_table_packet(struct source *source, struct cursor *cursor)
{
	for (size_t i = 0; i < LENGTH(table_packets); i++) {
		if (!packet_is(source, table_packets[i].type))
			continue;
		if (table_packets[i].read)
			table_packets[i].read(cursor, source->trace);
		return;
	}
	note_damage(source, "has a packet of an unknown type");
}

static bool read_call(struct source *source, struct cursor *cursor, struct trace_event *event)
{
	uint32_t bit = resource_bit(take_word(cursor));
	*event = (struct trace_event){ .index = ++source->last_index };
	event->context = take_word(cursor);
	event->time_ms = take_word(cursor);
	event->is_free = take_word(cursor) == KIND_FREE;
	source->function.count = source->arguments.count = source->frames.count = 0;
	take_text(cursor, &source->function);
	event->size = take_word(cursor);
	event->id = take_pointer(cursor);
	if (event->size == UINT32_MAX && cursor->end - cursor->at == 8)
		event->size = take_number(cursor, 8); // See binary_write_event().

	const struct trace *trace = source->trace;
	while (event->resource < trace->resources.count && trace->resources.items[event->resource].bit != bit)
		event->resource++;
	if (event->resource == trace->resources.count)
		return note_damage(source, "has an event of an undeclared resource type");
	return !cursor->is_short;
}

static void read_arguments(struct source *source, struct cursor *cursor)
{
	for (uint32_t count = take_word(cursor); count && !cursor->is_short; count--) {
		take_text(cursor, &source->arguments);
		buffer_add(&source->arguments, " = ", 3);
		take_text(cursor, &source->arguments);
		array_add(&source->arguments, '\n');
	}
}

static void read_frames(struct source *source, struct cursor *cursor)
{
	for (uint32_t count = take_word(cursor); count; count--) {
		uint64_t address = take_pointer(cursor);
		if (cursor->is_short)
			return;
		array_add(&source->frames, address);
	}
}

bool binary_source_next(struct source *source, struct trace_event *event)
{
	bool has_event = false;
	while (source->has_packet || read_packet(source)) {
		source->has_packet = has_event && packet_is(source, "CALL");
		if (source->has_packet)
			break;
		struct cursor cursor = { source, source->packet.items,
					 source->packet.items + source->packet.count };
		if (packet_is(source, "CALL"))
			has_event = read_call(source, &cursor, event);
		else if (packet_is(source, "BTRC"))
			read_frames(source, &cursor);
		else if (packet_is(source, "ARGS"))
			read_arguments(source, &cursor);
		else if (source->is_first_pass)
			read_table_packet(source, &cursor);
		if (cursor.is_short)
			note_damage(source, "is damaged");
	}
	source->names.count = 0;
	return has_event;
}

struct error *binary_source_start(struct source *source)
{
	uint8_t head[2], body[256] = { 0 };
	if (fread(head, 1, 2, source->file) != 2 || fread(body, 1, head[1], source->file) != head[1] ||
	    head[1] < 5 + body[2])
		return error_new("it starts like a binary trace, but its handshake is not whole");
	if (body[0] != 2)
		return error_new("it is a binary trace of version %d.%d, and only version 2 can be read",
				 body[0], body[1]);
	source->is_big_endian = body[3 + body[2]];
	source->pointer_bytes = body[4 + body[2]];
	source->has_packet = false;
	if (source->pointer_bytes != 4 && source->pointer_bytes != 8)
		return error_new("its handshake gives pointers of %u bytes", source->pointer_bytes);

	SCOPED(memory) char *version = string_format("%d.%d", body[0], body[1]);
	SCOPED(memory) char *arch = string_copy_n((char *)body + 3, body[2]);
	source->trace->header[KEY_VERSION] = trace_keep(source->trace, version);
	source->trace->header[KEY_ARCH] = trace_keep(source->trace, arch);
	source->trace->header[KEY_ORIGIN] = "sp-rtrace 1.8";
	return NULL;
}
