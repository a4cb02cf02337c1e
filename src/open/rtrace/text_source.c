/// Reads sp-rtrace's text format, also after it has been edited by hand.
#include "base/memory.h"
#include "open/lines.h"
#include "open/rtrace/input.h"
#include "open/rtrace/source.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define BLANKS " \t"

enum {
	MAX_STRAY_WARNINGS = 10
};

static const char *skip_blanks(const char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

/// Each `take_` skips blanks, and moves `*text` on only if what it wants is there.
static bool take(const char **text, const char *word)
{
	const char *at = skip_blanks(*text);
	size_t length = strlen(word);
	if (strncasecmp(at, word, length) != 0)
		return false;
	*text = at + length;
	return true;
}

static bool take_number(const char **text, int base, uint64_t *out)
{
	const char *at = skip_blanks(*text);
	if (!(base == 16 ? isxdigit((uint8_t)*at) : isdigit((uint8_t)*at)))
		return false;
	*out = strtoull(at, (char **)text, base);
	return true;
}

static bool is_end(const char *text)
{
	text = skip_blanks(text);
	return !*text || *text == '#';
}

/// The text between two places, without the blanks or quotes around it. The caller frees it.
static char *copy_value(const char *start, const char *end)
{
	start = LESSER(skip_blanks(start), end);
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	bool is_quoted = end - start >= 2 && strchr("\"'", *start) && end[-1] == *start;
	return string_copy_n(start + is_quoted, (size_t)(end - start) - 2 * is_quoted);
}

/// Where a trailing comment starts, or else the end.
static const char *value_end(const char *text)
{
	for (; *text; text++)
		if (strchr(BLANKS, *text) && text[1] == '#' && (!text[2] || strchr(BLANKS, text[2])))
			break;
	return text;
}

static const char *keep_value(struct trace *trace, const char *start, const char *end)
{
	SCOPED(memory) char *value = copy_value(start, end);
	return trace_keep(trace, value);
}

static enum trace_key take_key(const char **text)
{
	for (enum trace_key key = 0; key < KEY_COUNT; key++) {
		const char *at = *text;
		if (take(&at, trace_keys[key]) && take(&at, "=")) {
			*text = at;
			return key;
		}
	}
	return KEY_COUNT;
}

bool text_is_header(const char *line)
{
	return take_key(&line) != KEY_COUNT;
}

void text_parse_header(char *line, struct trace *trace)
{
	for (const char *pair; (pair = strsep(&line, ","));) {
		enum trace_key key = take_key(&pair);
		if (key == KEY_FILTER)
			trace->filters = (strcasestr(pair, "leaks") ? FILTER_LEAKS : 0) |
					 (strcasestr(pair, "compress") ? FILTER_COMPRESS : 0) |
					 (strcasestr(pair, "resolve") ? FILTER_RESOLVE : 0);
		else if (key != KEY_COUNT)
			trace->header[key] = keep_value(trace, pair, value_end(pair));
	}
}

const char *text_parse_frame(const char *line, uint64_t *address)
{
	const char *digits = line;
	if (!take(&digits, "0x") || !take_number(&digits, 16, address))
		return NULL;
	if (is_end(digits))
		return "";
	return strchr(BLANKS, *digits) ? skip_blanks(digits) : NULL;
}

static bool parse_mapping(const char *line, struct trace *trace)
{
	const char *arrow = strstr(line, "=>");
	for (const char *later; arrow && (later = strstr(arrow + 2, "=>"));)
		arrow = later;
	const char *at = arrow;
	uint64_t start = 0, end = 0;
	if (!take(&line, ":") || !arrow || !take(&at, "=>") || !take_number(&at, 16, &start) ||
	    !take(&at, "-") || !take_number(&at, 16, &end))
		return false;
	trace_add_mapping(trace, start, end, keep_value(trace, line, arrow));
	return true;
}

static bool parse_resource(const char *line, struct trace *trace)
{
	uint64_t bit = 0;
	if (!take(&line, "<") || !take_number(&line, 16, &bit) || !take(&line, ">") || !take(&line, ":"))
		return false;
	const char *end = value_end(line), *open = memchr(line, '(', (size_t)(end - line));
	const char *close = open ? memrchr(open, ')', (size_t)(end - open)) : NULL;
	if (!close || trace->resources.count == TRACE_MAX_BITS)
		return false;
	trace_add_resource(trace, (struct trace_resource){ (uint32_t)bit, keep_value(trace, line, open),
							   keep_value(trace, open + 1, close),
							   strcasestr(close, "[refcount]") });
	return true;
}

static bool parse_context(const char *line, struct trace *trace)
{
	uint64_t bit = 0;
	if (!take(&line, "@") || !take_number(&line, 16, &bit) || !take(&line, ":"))
		return false;
	trace_add_context(trace, (uint32_t)bit, keep_value(trace, line, value_end(line)));
	return true;
}

static bool parse_attachment(const char *line, struct trace *trace)
{
	const char *colon = strchr(line, ':');
	if (!take(&line, "&") || !colon)
		return false;
	array_add(&trace->attachments,
		  { keep_value(trace, line, colon), keep_value(trace, colon + 1, value_end(colon)) });
	return true;
}

static bool parse_module(const char *line, struct trace *trace)
{
	uint64_t id = 0, major = 0, minor = 0;
	if (!take(&line, "##") || !take(&line, "tracing module:") || !take(&line, "[") ||
	    !take_number(&line, 16, &id) || !take(&line, "]"))
		return false;
	const char *open = strchr(line, '('), *at = open;
	if (!open || !take(&at, "(") || !take_number(&at, 10, &major) || !take(&at, ".") ||
	    !take_number(&at, 10, &minor))
		return false;
	array_add(&trace->modules,
		  { (uint32_t)id, (uint32_t)major, (uint32_t)minor, keep_value(trace, line, open) });
	return true;
}

static bool parse_heap_status(const char *line, struct trace *trace)
{
	if (!take(&line, "##"))
		return false;
	if (take(&line, "heap status information:"))
		return trace->has_heap_status = true;
	for (size_t i = 0; i < HEAP_FIELD_COUNT; i++)
		if (take(&line, heap_status_labels[i]))
			return take_number(&line, i < HEAP_FIRST_COUNTER ? 16 : 10, &trace->heap_status[i]);
	return false;
}

static void read_other_line(struct source *source, const char *line)
{
	struct trace *trace = source->trace;
	const char *start = skip_blanks(line);
	if (!*line || (start[0] == '#' && (!start[1] || strchr(BLANKS, start[1]))) ||
	    parse_mapping(line, trace) || parse_resource(line, trace) || parse_context(line, trace) ||
	    parse_attachment(line, trace) || parse_module(line, trace) || parse_heap_status(line, trace))
		return;
	if (*start != '#' && source->stray_count++ < MAX_STRAY_WARNINGS)
		tool_warn("line %" PRIu64 " is no record, and is kept as a comment: %.80s",
			  source->line_number, line);
	array_add(&trace->comments, { source->last_index, trace_keep(trace, line) });
}

static bool take_time(const char **text, uint32_t *time_ms)
{
	const char *at = *text;
	uint64_t hours = 0, minutes = 0, seconds = 0, milliseconds = 0;
	if (!take(&at, "[") || !take_number(&at, 10, &hours) || !take(&at, ":") ||
	    !take_number(&at, 10, &minutes) || !take(&at, ":") || !take_number(&at, 10, &seconds) ||
	    !take(&at, ".") || !take_number(&at, 10, &milliseconds) || !take(&at, "]"))
		return false;
	*time_ms = (uint32_t)(((hours * 60 + minutes) * 60 + seconds) * 1000 + milliseconds);
	*text = at;
	return true;
}

/// `(SIZE) = 0xID` or `(0xID)`. The original prints sizes from 2 GiB as negative numbers.
static bool parse_operands(const char *at, struct trace_event *event)
{
	event->is_free = take(&at, "0x");
	if (event->is_free)
		return take_number(&at, 16, &event->id) && take(&at, ")") && is_end(at);
	bool is_negative = take(&at, "-");
	if (!take_number(&at, 10, &event->size))
		return false;
	event->size = is_negative ? (uint32_t)-event->size : event->size;
	return take(&at, ")") && take(&at, "=") && take_number(&at, 16, &event->id) && is_end(at);
}

struct span {
	const char *start, *end;
};

static bool parse_event(const char *line, struct trace_event *event, struct span *function)
{
	uint64_t context = 0;
	*event = (struct trace_event){ 0 };
	if (!take_number(&line, 10, &event->index) || !take(&line, "."))
		return false;
	if (take(&line, "@") && take_number(&line, 16, &context))
		event->context = (uint32_t)context;
	take_time(&line, &event->time_ms);
	line = skip_blanks(line);
	const char *open = strchr(line, '(');
	while (open && !parse_operands(open + 1, event))
		open = strchr(open + 1, '(');
	*function = (struct span){ line, open };
	return open;
}

/// Takes `<TYPE>` off the function's name. Without one, an event is of the first type.
static void find_resource(struct source *source, struct span *function, struct trace_event *event)
{
	struct trace *trace = source->trace;
	if (!trace->resources.count)
		trace_add_resource(trace,
				   (struct trace_resource){ 1, "memory", "memory allocation in bytes" });
	size_t length = (size_t)(function->end - function->start);
	const char *open = memrchr(function->start, '<', length);
	if (!open || function->end[-1] != '>')
		return;
	size_t type_length = (size_t)(function->end - open) - 2;
	ARRAY_EACH(resource, &trace->resources) {
		if (strlen(resource->name) == type_length &&
		    strncasecmp(resource->name, open + 1, type_length) == 0) {
			event->resource = (uint32_t)(resource - trace->resources.items);
			function->end = open;
			return;
		}
	}
	if (source->is_first_pass && trace->resources.count > 1 && !source->damage)
		source->damage =
			string_format("line %" PRIu64 " has an undeclared resource type, which counts as %s",
				      source->line_number, trace->resources.items->name);
}

static const char *next_line(struct source *source)
{
	if (source->held_line)
		return TAKE(source->held_line);
	const char *line = line_read(source->file, &source->line);
	source->line_number += line != NULL;
	return line;
}

static bool read_frame(struct source *source, const char *line)
{
	uint64_t address = 0;
	const char *name = text_parse_frame(line, &address);
	if (!name)
		return false;
	if (*name && !source->names.count)
		for (size_t i = 0; i < source->frames.count; i++)
			array_add(&source->names, '\n');
	if (*name || source->names.count) {
		buffer_add(&source->names, name, (size_t)(value_end(name) - name));
		array_add(&source->names, '\n');
	}
	array_add(&source->frames, address);
	return true;
}

static bool is_event(const char *line)
{
	struct trace_event event;
	struct span function;
	return parse_event(line, &event, &function);
}

/// In a compressed trace, frames follow the last event that has them. The held line is the group's second.
static void look_ahead_for_frames(struct source *source)
{
	struct source scout = { .file = source->file };
	off_t position = ftello(source->file);
	source->sharing_count = 1;
	for (const char *line; (line = next_line(&scout)) && *line;) {
		if (read_frame(source, line) || !is_event(line))
			continue;
		if (source->frames.count)
			break;
		source->sharing_count++;
	}
	array_free(&scout.line);
	fseeko(source->file, position, SEEK_SET);
}

static void read_body(struct source *source)
{
	bool shares_frames = source->sharing_count > 0;
	source->arguments.count = 0;
	if (shares_frames)
		source->sharing_count--;
	else
		source->frames.count = source->names.count = 0;

	for (const char *line; (line = next_line(source)) && *line;) {
		uint64_t address = 0;
		if (shares_frames ? text_parse_frame(line, &address) != NULL : read_frame(source, line))
			continue;
		if (take(&line, "$")) {
			buffer_add(&source->arguments, line, strlen(line));
			array_add(&source->arguments, '\n');
		} else if (is_event(line)) {
			source->held_line = line;
			if (!shares_frames && !source->frames.count)
				look_ahead_for_frames(source);
			return;
		} else if (source->is_first_pass) {
			read_other_line(source, line);
		}
	}
}

bool text_source_next(struct source *source, struct trace_event *event)
{
	for (const char *line; (line = next_line(source));) {
		struct span function;
		if (parse_event(line, event, &function)) {
			find_resource(source, &function, event);
			source->function.count = 0;
			buffer_add(&source->function, function.start,
				   (size_t)(function.end - function.start));
			source->last_index = event->index;
			read_body(source);
			return true;
		}
		if (source->is_first_pass)
			read_other_line(source, line);
	}
	return false;
}

struct error *text_source_start(struct source *source)
{
	source->held_line = NULL;
	source->line_number = source->sharing_count = 0;
	const char *line = next_line(source);
	while (line && is_end(line))
		line = next_line(source);
	if (!line)
		return error_new("it is empty");
	if (!text_is_header(line))
		return error_new("it is not a trace of sp-rtrace: a text trace starts with a line such as "
				 "'version=2.0, '");
	SCOPED(memory) char *header = string_copy(line);
	if (source->is_first_pass)
		text_parse_header(header, source->trace);
	return NULL;
}
