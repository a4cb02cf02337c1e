/// Finds the functions, inlined ones too, that hold a batch of addresses in one compilation unit.
#pragma once

#include "symbols/function_names.h"
#include "symbols/line_table.h"
#include "symbols/place_index.h"

struct unit_walk {
	struct batch *batch;
	struct function_names *names;
	struct line_table *lines;
	struct place_index *places; ///< Receives the places where functions were inlined.
	uint64_t code_start; ///< Ranges that start below it belong to discarded functions.
};

/// Sets the function, language and `inlined_into` of each address that `unit` describes.
void unit_walk(const struct unit_walk *walk, Dwarf_Die *unit);
