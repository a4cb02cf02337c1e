/// Parses the attributes of perf's events, and the features of its header.
#include "open/perf/header.h"

#include "base/memory.h"
#include "base/quote.h"

void drop_perf_header(struct perf_header *header)
{
	array_free(&header->events);
	array_free(&header->arguments);
	map_free(&header->event_of_id);
	string_pool_free(&header->texts);
}

static const char *keep(struct perf_header *header, const char *text)
{
	return string_pool_format(&header->texts, "%s", text);
}

/// For a recording that was cut off before perf wrote the names.
static const char *default_name(struct perf_header *header, const struct perf_event_attr *attr)
{
	static const char *const hardware[] = { "cycles", "instructions" };
	static const char *const software[] = { "cpu-clock",        "task-clock",     "page-faults",
						"context-switches", "cpu-migrations", "minor-faults",
						"major-faults" };
	if (attr->type == PERF_TYPE_HARDWARE && attr->config < LENGTH(hardware))
		return hardware[attr->config];
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < LENGTH(software))
		return software[attr->config];
	return string_pool_format(&header->texts, "event-%zu", header->events.count + 1);
}

struct error *perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	if (attr.left < PERF_ATTR_SIZE_VER0)
		return error_new("the description of an event is cut short");
	if (header->events.count == PERF_MAX_EVENTS)
		return error_new("a recording may have at most %d events", PERF_MAX_EVENTS);
	struct perf_event event = { 0 };
	memcpy(&event.attr, attr.at, LESSER(attr.left, sizeof event.attr));
	event.name = default_name(header, &event.attr);
	array_add(&header->events, event);
	while (ids.left)
		map_put(&header->event_of_id, cursor_u64(&ids), (uint32_t)header->events.count);
	return NULL;
}

void perf_header_name_event(struct perf_header *header, uint64_t id, const char *name)
{
	uint32_t number = map_get(&header->event_of_id, id);
	if (number && *name)
		header->events.items[number - 1].name = keep(header, name);
}

static const char *take_string(struct cursor *data)
{
	return cursor_text(cursor_take(data, cursor_u32(data), 1));
}

static void read_event_names(struct perf_header *header, struct cursor data)
{
	uint32_t count = cursor_u32(&data), attr_bytes = cursor_u32(&data);
	for (size_t i = 0; i < LESSER(count, header->events.count); i++) {
		cursor_take(&data, attr_bytes, 1);
		uint32_t id_count = cursor_u32(&data);
		const char *name = take_string(&data);
		cursor_take(&data, id_count, sizeof(uint64_t));
		if (*name)
			header->events.items[i].name = keep(header, name);
	}
}

static void read_command_line(struct perf_header *header, struct cursor data)
{
	header->arguments.count = 0;
	for (uint32_t count = cursor_u32(&data); count && data.left; count--)
		array_add(&header->arguments, keep(header, take_string(&data)));
}

char *perf_header_command(const struct perf_header *header, const char *program, const char *started)
{
	const int name_bytes = 15; // The kernel cuts a program's name there.
	const struct text_list *words = &header->arguments;
	if (words->count < 2)
		return *started ? shell_quote(started) : string_copy("perf record");
	size_t first = 0;
	for (size_t i = 2; i < words->count && *program && !first; i++)
		if (strncmp(basename(words->items[i]), program, name_bytes) == 0 &&
		    strcmp(words->items[i - 1], "-o") != 0)
			first = i;
	SCOPED(array) struct buffer line = { 0 };
	for (size_t i = first; i < words->count; i++) {
		SCOPED(memory) char *quoted = shell_quote(i ? words->items[i] : "perf");
		buffer_add_text(&line, line.count ? " " : "");
		buffer_add_text(&line, quoted);
	}
	return string_copy_n((const char *)line.items, line.count);
}

struct error *perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor data)
{
	if (feature == FEATURE_HOST)
		header->host = keep(header, take_string(&data));
	else if (feature == FEATURE_KERNEL_RELEASE)
		header->kernel_release = keep(header, take_string(&data));
	else if (feature == FEATURE_ARCH)
		header->arch = keep(header, take_string(&data));
	else if (feature == FEATURE_COMMAND_LINE)
		read_command_line(header, data);
	else if (feature == FEATURE_EVENT_NAMES)
		read_event_names(header, data);
	else if (feature == FEATURE_FOLDER)
		return error_new(
			"it is one part of a folder from 'perf record --threads'; record without that");
	return NULL;
}

bool perf_event_counts_faults(const struct perf_event *event)
{
	uint64_t config = event->attr.config;
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}
