/// Writes JSON as a stream.
#include "views/json/writer.h"

#include "base/clock.h"
#include "base/terminal.h"

#include <inttypes.h>

static void write_string(const struct json_writer *json, const char *text)
{
	FILE *out = json->out;
	bool has_codes = json->dialect == JSON_STANDARD;
	fputc_unlocked('"', out);
	for (const char *at = text; *at;) {
		const char *run = at;
		for (size_t length; *at != '"' && *at != '\\' && (length = printable_length(at));)
			at += length;
		fwrite_unlocked(run, 1, (size_t)(at - run), out);
		if (!*at)
			break;
		unsigned char byte = (unsigned char)*at++, next = (unsigned char)*at;
		if (byte == '"' || byte == '\\')
			fprintf(out, "\\%c", byte);
		else if (has_codes && byte < 0x80)
			fprintf(out, "\\u%04x", byte);
		else if (has_codes && byte == 0xc2 && next >= 0x80 && next < 0xa0)
			fprintf(out, "\\u%04x", (unsigned char)*at++);
		else
			fprintf(out, "\\\\x%02x", byte);
	}
	fputc_unlocked('"', out);
}

static void start_line(const struct json_writer *json)
{
	fprintf(json->out, "\n%*s", (int)(2 * json->depth), "");
}

static void start_member(struct json_writer *json, const char *key)
{
	if (json->has_member)
		fputc_unlocked(',', json->out);
	if (json->depth && json->depth <= json->line_depth)
		start_line(json);
	else if (json->has_member && json->line_depth)
		fputc_unlocked(' ', json->out);
	if (key && json->dialect == JSON_LUA) {
		fputc_unlocked('[', json->out);
		write_string(json, key);
		fputs_unlocked(json->line_depth ? "] = " : "]=", json->out);
	} else if (key) {
		write_string(json, key);
		fputs_unlocked(json->line_depth ? ": " : ":", json->out);
	}
	json->has_member = true;
}

static void begin(struct json_writer *json, const char *key, char bracket)
{
	start_member(json, key);
	fputc_unlocked(json->dialect == JSON_LUA ? '{' : bracket, json->out);
	json->depth++;
	json->has_member = false;
}

static void end(struct json_writer *json, char bracket)
{
	if (json->depth-- <= json->line_depth && json->has_member)
		start_line(json);
	fputc_unlocked(json->dialect == JSON_LUA ? '}' : bracket, json->out);
	json->has_member = json->depth > 0;
	if (!json->depth)
		fputc_unlocked('\n', json->out);
}

void json_begin_object(struct json_writer *json, const char *key)
{
	begin(json, key, '{');
}

void json_end_object(struct json_writer *json)
{
	end(json, '}');
}

void json_begin_list(struct json_writer *json, const char *key)
{
	begin(json, key, '[');
}

void json_end_list(struct json_writer *json)
{
	end(json, ']');
}

void json_put_text(struct json_writer *json, const char *key, const char *text)
{
	start_member(json, key);
	write_string(json, text);
}

void json_put_count(struct json_writer *json, const char *key, uint64_t count)
{
	start_member(json, key);
	fprintf(json->out, "%" PRIu64, count);
}

void json_put_counts(struct json_writer *json, const char *key, const uint64_t *counts, size_t length)
{
	json_begin_list(json, key);
	for (size_t i = 0; i < length; i++)
		json_put_count(json, NULL, counts[i]);
	json_end_list(json);
}

void json_put_integer(struct json_writer *json, const char *key, int64_t integer)
{
	start_member(json, key);
	fprintf(json->out, "%" PRId64, integer);
}

void json_put_seconds(struct json_writer *json, const char *key, uint64_t ns)
{
	start_member(json, key);
	fprintf(json->out, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
	start_member(json, key);
	fputs_unlocked(value ? "true" : "false", json->out);
}

void json_put_null(struct json_writer *json, const char *key)
{
	start_member(json, key);
	fputs_unlocked("null", json->out);
}
