/// Names the global variables that a leak scan found to hold blocks, from the symbol tables.
#pragma once

#include "symbols/module_files.h"

/// A holder that no symbol covers keeps the name that it has.
void holders_resolve(struct profile *profile, const struct search_path *search);
