/// Writes one tree as Lua, or as the part of JSON that MALT's reader takes: no null, fraction or \u escape.
///
/// `key` names a member of an object, and is NULL within a list and at the top. The caller checks the stream.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/// Start with `out` set, and perhaps the next two.
struct notation {
	FILE *out;
	bool is_lua, indents;
	unsigned depth;
	bool has_member;
};

void notation_object(struct notation *to, const char *key);
void notation_end_object(struct notation *to);
void notation_list(struct notation *to, const char *key);
void notation_end_list(struct notation *to);

void notation_text(struct notation *to, const char *key, const char *text);
void notation_count(struct notation *to, const char *key, uint64_t count);
void notation_flag(struct notation *to, const char *key, bool flag);
/// A list of numbers.
void notation_counts(struct notation *to, const char *key, const uint64_t *counts, size_t length);
/// A member of 0 for each of `keys`, which ends with NULL.
void notation_zeroes(struct notation *to, const char *const *keys);
