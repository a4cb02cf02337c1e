/// The functions in a module's ELF symbol tables.
#pragma once

#include "symbols/batch.h"
#include "symbols/module_files.h"

struct symbol_table;

/// `files` must outlive the result.
struct symbol_table *symbol_table_new(const struct module_files *files);
void symbol_table_free(struct symbol_table *table);
DEFINE_DROP(symbol_table)

/// Sets the function and language of each address that lies within a function's symbol.
void symbol_table_resolve(const struct symbol_table *table, struct batch *batch, struct string_pool *strings);
/// The best-known symbol of the C function that has the internal one `name`, or NULL.
const char *symbol_table_public_name(struct symbol_table *table, const char *name);
