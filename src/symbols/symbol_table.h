/// Looks up functions and variables in a module's ELF symbol tables.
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

/// Where a function or variable is defined, as the file numbers it; 0 if it is not. It reads all symbols.
uint64_t symbol_table_address(const struct symbol_table *table, const char *name);

struct data_symbol {
	const char *name;
	uint64_t address, size; ///< For a thread-local one, the offset in each thread's copy.
	bool is_thread_local;
};

/// Visits the variables in writable sections. One may come several times.
void symbol_table_each_variable(const struct symbol_table *table,
				void (*visit)(void *context, struct data_symbol symbol), void *context);
