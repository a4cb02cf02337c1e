/// Builds the qualified name of a function from its DWARF entry.
#pragma once

#include "symbols/symbol_table.h"

#include <elfutils/libdw.h>

struct function_names;

/// Both arguments, and the DWARF that is asked about, must outlive the result.
struct function_names *function_names_new(struct symbol_table *symbols, struct string_pool *strings);
void function_names_free(struct function_names *names);
DEFINE_DROP(function_names)

/// The function and language of a subprogram or an inlined subroutine; every copy of one function gives
/// the same. The function is 0 where the symbol table knows better.
struct place function_names_get(struct function_names *names, Dwarf_Die *function);
