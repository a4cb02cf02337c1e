/// Writes types and holders as JSON, for `report --json`, `diff --json` and the web view.
#pragma once

#include "query/holder_changes.h"
#include "views/json/writer.h"

/// The members `heap_graph`, `types` and `holders`. It writes `type_limit` types and all that have 1% of the
/// heap, and the holders with at least `least_bytes`.
void holder_tree_write_json(struct json_writer *json, const struct holder_tree *tree, size_t type_limit,
			    uint64_t least_bytes);
/// The members `types` and `holders`, if both sides have them.
void holder_changes_write_json(struct json_writer *json, const struct query *const sides[SIDE_COUNT],
			       size_t limit);
