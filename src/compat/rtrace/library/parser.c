/// libsp-rtrace1: parses the records of the text format. It runs in other people's programs, so it shares no
/// code with the commands, which end the process when memory runs out.
#include "compat/rtrace/library/sp_rtrace_formatter.h"
#include "compat/rtrace/library/sp_rtrace_parser.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static _Atomic int wanted_types = SP_RTRACE_RECORD_ALL;

/// The text between two places, without the blanks around it. A NULL `end` is the end of the line.
static char *copy(const char *start, const char *end)
{
	end = end ? end : strchr(start, '\0');
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	return strndup(start, (size_t)(end - start));
}

/// Each `take` skips blanks, and moves `*text` on only if what it wants is there.
static bool take(const char **text, const char *word)
{
	const char *at = *text + strspn(*text, " \t");
	if (strncasecmp(at, word, strlen(word)) != 0)
		return false;
	*text = at + strlen(word);
	return true;
}

static bool take_number(const char **text, int base, unsigned long *out)
{
	char *end = NULL;
	*out = strtoul(*text, &end, base);
	bool has_digits = end != *text;
	*text = end;
	return has_digits;
}

void sp_rtrace_parser_parse_header(const char *line, sp_rtrace_header_t *header)
{
	*header = (sp_rtrace_header_t){ 0 };
	take(&line, "\xef\xbb\xbf");
	for (const char *end; *line; line = end + (*end == ',')) {
		end = strchrnul(line, ',');
		for (int key = 0; key < SP_RTRACE_HEADER_MAX; key++) {
			const char *at = line;
			if (!header->fields[key] && take(&at, header_fields[key]) && take(&at, "="))
				header->fields[key] = copy(at, end);
		}
	}
}

void sp_rtrace_parser_free_header(sp_rtrace_header_t *header)
{
	for (int key = 0; key < SP_RTRACE_HEADER_MAX; key++)
		free(header->fields[key]);
	*header = (sp_rtrace_header_t){ 0 };
}

static bool parse_frame(const char *line, sp_rtrace_btframe_t *frame)
{
	if (!take(&line, "0x") || !take_number(&line, 16, &frame->addr))
		return false;
	frame->name = line[strspn(line, " \t\r\n")] ? copy(line, NULL) : NULL;
	return true;
}

/// `LEAD FIRST SEPARATOR SECOND`.
static bool parse_pair(const char *line, const char *lead, char separator, char **first, char **second)
{
	const char *middle = take(&line, lead) ? strchr(line, separator) : NULL;
	if (!middle)
		return false;
	*first = copy(line, middle);
	*second = copy(middle + 1, NULL);
	return true;
}

static bool parse_mapping(const char *line, sp_rtrace_mmap_t *mapping)
{
	const char *arrow = strrchr(line, '='), *at = arrow;
	if (!take(&line, ":") || !arrow || !take(&at, "=>") || !take_number(&at, 16, &mapping->from) ||
	    !take(&at, "-") || !take_number(&at, 16, &mapping->to))
		return false;
	mapping->module = copy(line, arrow);
	return true;
}

static bool parse_context(const char *line, sp_rtrace_context_t *context)
{
	if (!take(&line, "@") || !take_number(&line, 16, &context->id) || !take(&line, ":"))
		return false;
	context->name = copy(line, NULL);
	return true;
}

static bool parse_resource(const char *line, sp_rtrace_resource_t *resource)
{
	unsigned long bit = 0;
	const char *open = strchr(line, '('), *close = open ? strrchr(open, ')') : NULL;
	if (!close || !take(&line, "<") || !take_number(&line, 16, &bit) || !take(&line, ">") ||
	    !take(&line, ":"))
		return false;
	*resource =
		(sp_rtrace_resource_t){ (unsigned long)ffsl((long)bit), copy(line, open),
					copy(open + 1, close),
					strcasestr(close, "[refcount]") ? SP_RTRACE_RESOURCE_REFCOUNT : 0 };
	return true;
}

static unsigned take_time_ms(const char **text)
{
	static const struct {
		const char *lead;
		unsigned unit_ms;
	} parts[] = { { "[", 3600000 }, { ":", 60000 }, { ":", 1000 }, { ".", 1 } };
	const char *at = *text;
	unsigned time_ms = 0;
	for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
		unsigned long number = 0;
		if (!take(&at, parts[i].lead) || !take_number(&at, 10, &number))
			return 0;
		time_ms += (unsigned)number * parts[i].unit_ms;
	}
	take(&at, "]");
	*text = at;
	return time_ms;
}

static bool parse_call(const char *line, sp_rtrace_fcall_t *call)
{
	unsigned long index = 0, context = 0, size = 0, id = 0;
	if (!take_number(&line, 10, &index) || !take(&line, ".") ||
	    (take(&line, "@") && !take_number(&line, 16, &context)))
		return false;
	unsigned time_ms = take_time_ms(&line);
	const char *open = strrchr(line, '('), *at = open;
	if (!open || !take(&at, "("))
		return false;
	bool is_free = take(&at, "0x");
	if ((!is_free && !(take_number(&at, 10, &size) && take(&at, ")") && take(&at, "="))) ||
	    !take_number(&at, 16, &id))
		return false;
	const char *type = open > line && open[-1] == '>' ? memrchr(line, '<', (size_t)(open - line)) : NULL;
	*call = (sp_rtrace_fcall_t){
		.index = (int)index,
		.type = is_free ? SP_RTRACE_FTYPE_FREE : SP_RTRACE_FTYPE_ALLOC,
		.context = (unsigned)context,
		.timestamp = time_ms,
		.name = copy(line, type ? type : open),
		.res_type = type ? copy(type + 1, open - 1) : NULL,
		.res_type_flag = type ? SP_RTRACE_FCALL_RFIELD_NAME : SP_RTRACE_FCALL_RFIELD_UNDEF,
		.res_id = id,
		.res_size = (int)size,
	};
	return true;
}

static int parse(const char *line, sp_rtrace_record_t *record)
{
	if (parse_frame(line, &record->frame))
		return SP_RTRACE_RECORD_TRACE;
	if (parse_call(line, &record->call))
		return SP_RTRACE_RECORD_CALL;
	if (parse_pair(line, "$", '=', &record->arg.name, &record->arg.value))
		return SP_RTRACE_RECORD_ARG;
	if (parse_pair(line, "&", ':', &record->attachment.name, &record->attachment.path))
		return SP_RTRACE_RECORD_ATTACHMENT;
	if (parse_mapping(line, &record->mmap))
		return SP_RTRACE_RECORD_MMAP;
	if (parse_context(line, &record->context))
		return SP_RTRACE_RECORD_CONTEXT;
	return parse_resource(line, &record->resource) ? SP_RTRACE_RECORD_RESOURCE : SP_RTRACE_RECORD_COMMENT;
}

int sp_rtrace_parser_parse_record(const char *line, sp_rtrace_record_t *record)
{
	int type = parse(line, record);
	if (type & wanted_types)
		return type;
	sp_rtrace_parser_free_record(type, record);
	return SP_RTRACE_RECORD_NONE;
}

void sp_rtrace_parser_free_record(int type, sp_rtrace_record_t *record)
{
	switch (type) {
	case SP_RTRACE_RECORD_TRACE:
		free(record->frame.name);
		break;
	case SP_RTRACE_RECORD_CALL:
		free(record->call.name);
		if (record->call.res_type_flag == SP_RTRACE_FCALL_RFIELD_NAME)
			free(record->call.res_type);
		break;
	case SP_RTRACE_RECORD_ARG:
		free(record->arg.name);
		free(record->arg.value);
		break;
	case SP_RTRACE_RECORD_ATTACHMENT:
		free(record->attachment.name);
		free(record->attachment.path);
		break;
	case SP_RTRACE_RECORD_MMAP:
		free(record->mmap.module);
		break;
	case SP_RTRACE_RECORD_CONTEXT:
		free(record->context.name);
		break;
	case SP_RTRACE_RECORD_RESOURCE:
		free(record->resource.type);
		free(record->resource.desc);
		break;
	default:
		break;
	}
}

void sp_rtrace_parser_set_mask(int mask)
{
	wanted_types = mask;
}
