/// Writes the sizes, lifetimes and resizing of blocks in `report --json`.
#pragma once

#include "query/block_stats.h"
#include "views/json/document.h"

/// The member `blocks`.
void json_put_block_stats(struct json_writer *json, const struct block_stats *stats);
/// That member for the whole selection.
void write_block_stats(const struct document *document);
