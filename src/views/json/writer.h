/// Writes JSON as it goes, in constant memory. Unlike Jansson, it takes names that are not valid UTF-8, and
/// all 64-bit counts.
///
/// `key` names a member of an object, and is NULL within a list and at the top. The caller checks the stream.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum json_dialect {
	JSON_STANDARD,
	JSON_WITHOUT_CODES, ///< For a reader that knows no `\u`: a control character is `\xNN` too.
	JSON_LUA, ///< The same tree as a Lua table, likewise. It has no null.
};

/// Start with `out` set, and perhaps the next two.
struct json_writer {
	FILE *out;
	unsigned line_depth; ///< Members down to this depth get lines of their own.
	enum json_dialect dialect;
	unsigned depth;
	bool has_member;
};

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_list(struct json_writer *json, const char *key);
void json_end_list(struct json_writer *json);

/// A byte that is not valid UTF-8 becomes the four characters `\xNN`. Control characters are escaped.
void json_put_text(struct json_writer *json, const char *key, const char *text);
void json_put_count(struct json_writer *json, const char *key, uint64_t count);
void json_put_counts(struct json_writer *json, const char *key, const uint64_t *counts, size_t length);
void json_put_integer(struct json_writer *json, const char *key, int64_t integer);
void json_put_seconds(struct json_writer *json, const char *key, uint64_t ns);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_null(struct json_writer *json, const char *key);
