/// Resolves addresses to source lines and inlined functions through a module's DWARF.
#pragma once

#include "symbols/place_index.h"
#include "symbols/symbol_table.h"

#include <elfutils/libdw.h>

struct debug_info;

/// `files` must have DWARF. It and `symbols` must outlive the result.
MUST_USE struct error *debug_info_open(struct module_files *files, struct symbol_table *symbols,
				       struct debug_info **out);
void debug_info_free(struct debug_info *info);
DEFINE_DROP(debug_info)

/// Improves the places of `batch` with lines and inlined functions. Their strings and callers go to
/// `places`. After each compilation unit, `advance` is told how many addresses it held.
void debug_info_resolve(struct debug_info *info, struct batch *batch, struct place_index *places,
			void (*advance)(void *context, size_t count), void *context);
/// The name of a split DWARF file that was needed and is missing or stale, or NULL.
const char *debug_info_missing_file(const struct debug_info *info);
/// Valid as long as `info`.
Dwarf *debug_info_dwarf(const struct debug_info *info);
/// Roughly the memory that it holds beside the files.
size_t debug_info_heap_bytes(const struct debug_info *info);
