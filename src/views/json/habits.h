/// Sizes, lifetimes and resizing in `report --json`.
#pragma once

#include "query/habits.h"
#include "views/json/document.h"

/// The member `blocks`.
void json_put_habits(struct json_writer *json, const struct habits *habits);
/// That member for the whole selection.
void write_habits(const struct document *document);
