/// Writes a trace in sp-rtrace's text format.
#include "compat/rtrace/text_writer.h"

#include "base/macros.h"

#include <inttypes.h>
#include <string.h>

static void write_filters(unsigned filters, FILE *out)
{
	static const char *const names[] = { "leaks", "compress", "resolve" };
	const char *before = "filter=";
	for (size_t i = 0; i < LENGTH(names); i++) {
		if (filters & 1u << i) {
			fprintf(out, "%s%s", before, names[i]);
			before = "|";
		}
	}
	fputs(filters ? ", " : "", out);
}

void text_write_header(const struct trace *trace, FILE *out)
{
	for (enum trace_key key = 0; key < KEY_COUNT; key++) {
		if (key == KEY_FILTER)
			write_filters(trace->filters, out);
		if (!trace->header[key])
			continue;
		fprintf(out, "%s=", trace_keys[key]);
		for (const char *letter = trace->header[key]; *letter; letter++)
			fputc(*letter == ',' ? ';' : *letter, out);
		fputs(", ", out);
	}
	fputc('\n', out);
}

void text_write_tables(const struct trace *trace, FILE *out)
{
	text_write_header(trace, out);
	ARRAY_EACH(attachment, &trace->attachments)
		fprintf(out, "& %s : %s\n", attachment->name, attachment->path);
	if (trace->has_heap_status) {
		fputs("## heap status information:\n", out);
		for (size_t i = 0; i < HEAP_FIELD_COUNT; i++)
			fprintf(out,
				i < HEAP_FIRST_COUNTER ? "##   %s 0x%" PRIx64 "\n" : "##   %s %" PRIu64 "\n",
				heap_status_labels[i], trace->heap_status[i]);
	}
	ARRAY_EACH(module, &trace->modules)
		fprintf(out, "## tracing module: [%x] %s (%u.%u)\n", module->id, module->name, module->major,
			module->minor);
	ARRAY_EACH(context, &trace->contexts)
		fprintf(out, "@ %x : %s\n", context->bit, context->name);
	ARRAY_EACH(resource, &trace->resources)
		fprintf(out, "<%x> : %s (%s)%s\n", resource->bit, resource->name, resource->description,
			resource->is_counted ? " [refcount]" : "");
	ARRAY_EACH(mapping, &trace->mappings)
		fprintf(out, ": %s => 0x%" PRIx64 "-0x%" PRIx64 "\n", mapping->path, mapping->start,
			mapping->end);
}

static void add_text(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text));
}

/// Several times as fast as printf, which would take most of a pass.
static inline void add_number(struct buffer *out, const char *before, uint64_t number, unsigned base,
			      int digits)
{
	char text[24], *end = text + sizeof text, *start = end;
	for (; number || end - start < digits; number /= base)
		*--start = "0123456789abcdef"[number % base];
	add_text(out, before);
	buffer_add(out, start, (size_t)(end - start));
}

/// Appends the next line of `*lines`, after `before` unless it is empty.
static void add_line(struct buffer *out, const char *before, const char **lines)
{
	size_t length = strcspn(*lines, "\n");
	add_text(out, length ? before : "");
	buffer_add(out, *lines, length);
	array_add(out, '\n');
	*lines += length + ((*lines)[length] == '\n');
}

void text_format_call(const struct trace *trace, const struct trace_event *event, struct buffer *out)
{
	add_number(out, "", event->index, 10, 1);
	add_text(out, ".");
	if (event->context)
		add_number(out, " @", event->context, 16, 1);
	if (event->time_ms) {
		add_number(out, " [", event->time_ms / 3600000, 10, 2);
		add_number(out, ":", event->time_ms / 60000 % 60, 10, 2);
		add_number(out, ":", event->time_ms / 1000 % 60, 10, 2);
		add_number(out, ".", event->time_ms % 1000, 10, 3);
		add_text(out, "]");
	}
	add_text(out, " ");
	add_text(out, event->function);
	if (trace->resources.count > 1) {
		add_text(out, "<");
		add_text(out, trace->resources.items[event->resource].name);
		add_text(out, ">");
	}
	if (!event->is_free)
		add_number(out, "(", event->size, 10, 1);
	add_number(out, event->is_free ? "(0x" : ") = 0x", event->id, 16, 1);
	add_text(out, event->is_free ? ")\n" : "\n");
	for (const char *arguments = event->arguments; *arguments;)
		add_line(out, "\t$", &arguments);
}

void text_format_frames(const struct trace_event *event, struct buffer *out)
{
	const char *names = event->names;
	for (uint32_t i = 0; i < event->frame_count; i++) {
		add_number(out, "\t0x", event->frames[i], 16, 1);
		add_line(out, " ", &names);
	}
}

void text_flush(struct buffer *text, FILE *out)
{
	if (text->count)
		fwrite_unlocked(text->items, 1, text->count, out);
	text->count = 0;
}

void text_write_event(const struct trace *trace, const struct trace_event *event, FILE *out)
{
	SCOPED(array) struct buffer text = { 0 };
	array_reserve(&text, 512);
	text_format_call(trace, event, &text);
	text_format_frames(event, &text);
	array_add(&text, '\n');
	text_flush(&text, out);
}
