/// Keeps the tables to which the events of an sp-rtrace trace refer.
#include "open/rtrace/trace.h"

#include "base/memory.h"

#include <string.h>

const char *const trace_keys[KEY_COUNT] = {
	"version", "arch", "timestamp", "process", "pid", "filter", "backtrace depth", "origin",
};

const char *const heap_status_labels[HEAP_FIELD_COUNT] = {
	"heap bottom",
	"heap top",
	"lowest block",
	"highest block",
	"non-mapped space allocated from system",
	"count of free chunks",
	"count of freed fastbin blocks",
	"count of mapped regions",
	"space in mapped regions",
	"maximum total allocated space",
	"space available in freed fastbin blocks",
	"total allocated space, both normal and mmapped",
	"total free space",
	"space ideally releasable via malloc_trim",
};

const char *trace_keep(struct trace *trace, const char *text)
{
	return string_pool_text(&trace->strings, string_pool_intern(&trace->strings, text));
}

const struct trace_mapping *trace_mapping_at(const struct trace *trace, uint64_t address)
{
	for (size_t i = trace->mappings.count; i--;)
		if (address >= trace->mappings.items[i].start && address < trace->mappings.items[i].end)
			return &trace->mappings.items[i];
	return NULL;
}

void trace_add_mapping(struct trace *trace, uint64_t start, uint64_t end, const char *path)
{
	path = trace_keep(trace, path);
	const struct trace_mapping *known = trace_mapping_at(trace, start);
	if (!known || known->start != start || known->end != end || known->path != path)
		array_add(&trace->mappings, { start, end, path });
}

void trace_add_context(struct trace *trace, uint32_t bit, const char *name)
{
	ARRAY_EACH(context, &trace->contexts)
		if (context->bit == bit)
			return;
	array_add(&trace->contexts, { bit, trace_keep(trace, name) });
}

void trace_add_resource(struct trace *trace, struct trace_resource resource)
{
	ARRAY_EACH(known, &trace->resources)
		if (known->bit == resource.bit)
			return;
	resource.name = trace_keep(trace, resource.name);
	resource.description = trace_keep(trace, resource.description);
	array_add(&trace->resources, resource);
}

void drop_trace(struct trace *trace)
{
	string_pool_free(&trace->strings);
	array_free(&trace->attachments);
	array_free(&trace->modules);
	array_free(&trace->contexts);
	array_free(&trace->resources);
	array_free(&trace->mappings);
	array_free(&trace->comments);
}

void trace_event_pack(const struct trace_event *event, struct buffer *out)
{
	buffer_add(out, event, sizeof *event);
	buffer_add(out, event->frames, event->frame_count * sizeof *event->frames);
	buffer_add(out, event->function, strlen(event->function) + 1);
	buffer_add(out, event->arguments, strlen(event->arguments) + 1);
	buffer_add(out, event->names, strlen(event->names) + 1);
	array_extend(out, -out->count % 8);
}

struct trace_event *trace_event_unpack(void *packed)
{
	struct trace_event *event = packed;
	event->frames = (const uint64_t *)(event + 1);
	event->function = (const char *)(event->frames + event->frame_count);
	event->arguments = strchr(event->function, '\0') + 1;
	event->names = strchr(event->arguments, '\0') + 1;
	return event;
}

char *lines_take(const char **lines)
{
	const char *line = *lines, *end = strchrnul(line, '\n');
	*lines = end + (*end == '\n');
	return string_copy_n(line, (size_t)(end - line));
}
