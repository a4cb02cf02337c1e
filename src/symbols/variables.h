/// Lists the global and thread-local variables of the profiled binaries, with their sizes and source lines.
#pragma once

#include "symbols/module_files.h"

#include <elfutils/libdw.h>

/// Replaces the profile's `variables` by those of its `data_segments`. A module whose files are gone keeps
/// the rows that it has.
void variables_resolve(struct profile *profile, const struct search_path *search);

/// A variable's address in the file, or its offset in each thread's copy. False if it has no fixed place.
bool variable_fixed_place(Dwarf_Die *variable, uint64_t *out, bool *is_thread_local);
/// As dwarf_decl_file(), which in older elfutils aborts on split DWARF, and takes file 0 for none. In DWARF 5
/// it is the unit's own.
const char *variable_declaring_file(Dwarf_Die *die);
