/// Writes the output of `heaptally diff --json`.
#pragma once

#include "query/diff.h"
#include "views/json/writer.h"

/// Writes one whole object, with at most `limit` functions and as many stacks.
void diff_write_json(struct json_writer *json, const struct diff *diff, size_t limit);
