/// Writes a trace in sp-rtrace's binary format.
#include "compat/rtrace/binary_writer.h"

#include "base/macros.h"
#include "open/rtrace/source.h"

#include <assert.h>
#include <string.h>
#include <sys/utsname.h>

enum {
	MAX_PACKET_BYTES = 4096, ///< The original reader takes no more.
	MAX_TEXT_BYTES = 1900,
	MAX_ARGUMENTS = 2,
};

struct packet {
	size_t size;
	uint8_t bytes[2 * MAX_PACKET_BYTES];
};

static void put(struct packet *packet, const void *bytes, size_t size)
{
	assert(packet->size + size <= sizeof packet->bytes);
	memcpy(packet->bytes + packet->size, bytes, size);
	packet->size += size;
}

static void put_word(struct packet *packet, uint32_t word)
{
	put(packet, &word, sizeof word);
}

static void put_pointer(struct packet *packet, uint64_t pointer)
{
	put(packet, &pointer, sizeof pointer);
}

static void put_text_n(struct packet *packet, const char *text, size_t length)
{
	length = LESSER(length, MAX_TEXT_BYTES);
	uint16_t padded = (uint16_t)(length + -(length + 2) % 4);
	put(packet, &padded, sizeof padded);
	put(packet, text, length);
	put(packet, "\0\0\0", padded - length);
}

static void put_text(struct packet *packet, const char *text)
{
	put_text_n(packet, text, strlen(text));
}

/// Writes and empties the packet.
static void send_packet(struct packet *packet, const char *type, FILE *out)
{
	uint32_t head[2] = { (uint32_t)(type[0] | type[1] << 8 | type[2] << 16 | type[3] << 24),
			     (uint32_t)packet->size };
	fwrite_unlocked(head, sizeof head, 1, out);
	fwrite_unlocked(packet->bytes, 1, packet->size, out);
	packet->size = 0;
}

static void write_handshake(FILE *out)
{
	struct utsname machine = { 0 };
	uname(&machine);
	size_t length = strlen(machine.machine), bytes = (length + 7 + 3) / 4 * 4;
	uint8_t handshake[sizeof machine.machine + 12] = { BINARY_FIRST_BYTE, (uint8_t)(bytes - 2), 2, 0,
							   (uint8_t)length };
	memcpy(handshake + 5, machine.machine, length);
	handshake[5 + length] = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
	handshake[6 + length] = sizeof(uint64_t);
	fwrite(handshake, 1, bytes, out);
}

void binary_write_start(const struct binary_process *process, const struct trace *tables, FILE *out)
{
	struct packet packet = { 0 };
	write_handshake(out);
	put_text(&packet, "");
	put_text(&packet, "");
	send_packet(&packet, "OCFG", out);

	put_word(&packet, process->pid);
	put_word(&packet, (uint32_t)(process->started_unix_us / 1000000));
	put_word(&packet, (uint32_t)(process->started_unix_us % 1000000));
	put_word(&packet, process->depth);
	put_text(&packet, process->name);
	send_packet(&packet, "PINF", out);

	ARRAY_EACH(module, &tables->modules) {
		put_word(&packet, module->id);
		put_word(&packet, module->major << 16 | module->minor);
		put_text(&packet, module->name);
		send_packet(&packet, "MINF", out);
	}
	ARRAY_EACH(context, &tables->contexts) {
		put_word(&packet, context->bit);
		put_text(&packet, context->name);
		send_packet(&packet, "CTXR", out);
	}
	ARRAY_EACH(resource, &tables->resources) {
		put_word(&packet, (uint32_t)(resource - tables->resources.items) + 1);
		put_word(&packet, resource->is_counted);
		put_text(&packet, resource->name);
		put_text(&packet, resource->description);
		send_packet(&packet, "RESR", out);
	}
}

void binary_write_mapping(const struct trace_mapping *mapping, FILE *out)
{
	struct packet packet = { 0 };
	put_pointer(&packet, mapping->start);
	put_pointer(&packet, mapping->end);
	put_text(&packet, mapping->path);
	send_packet(&packet, "MMAP", out);
}

void binary_write_attachment(const struct trace_attachment *attachment, FILE *out)
{
	struct packet packet = { 0 };
	put_text(&packet, attachment->name);
	put_text(&packet, attachment->path);
	send_packet(&packet, "FILE", out);
}

void binary_write_heap_status(const uint64_t status[HEAP_FIELD_COUNT], FILE *out)
{
	struct packet packet = { 0 };
	put_pointer(&packet, status[HEAP_BOTTOM]);
	put_pointer(&packet, status[HEAP_TOP]);
	for (size_t i = HEAP_FIRST_COUNTER; i < HEAP_FIELD_COUNT; i++)
		put_word(&packet, (uint32_t)LESSER(status[i], UINT32_MAX));
	send_packet(&packet, "HINF", out);
}

static void write_arguments(struct packet *packet, const char *lines, FILE *out)
{
	uint32_t count = 0;
	put_word(packet, count);
	for (const char *equals; count < MAX_ARGUMENTS && (equals = strstr(lines, " = ")); count++) {
		const char *end = strchrnul(equals, '\n');
		put_text_n(packet, lines, (size_t)(equals - lines));
		put_text_n(packet, equals + 3, (size_t)(end - equals) - 3);
		lines = end + (*end == '\n');
	}
	memcpy(packet->bytes, &count, sizeof count);
	send_packet(packet, "ARGS", out);
}

void binary_write_event(const struct trace_event *event, FILE *out)
{
	struct packet packet;
	packet.size = 0;
	put_word(&packet, event->resource + 1);
	put_word(&packet, event->context);
	put_word(&packet, event->time_ms);
	put_word(&packet, event->is_free ? 1 : 2);
	put_text(&packet, event->function);
	put_word(&packet, (uint32_t)LESSER(event->size, UINT32_MAX));
	put_pointer(&packet, event->id);
	if (event->size >= UINT32_MAX)
		put_pointer(&packet,
			    event->size); // The original reader skips what follows the fields that it knows.
	send_packet(&packet, "CALL", out);

	if (*event->arguments)
		write_arguments(&packet, event->arguments, out);
	put_word(&packet, event->frame_count);
	for (uint32_t i = 0; i < event->frame_count; i++)
		put_pointer(&packet, event->frames[i]);
	send_packet(&packet, "BTRC", out);
}
