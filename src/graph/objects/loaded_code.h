/// The programs and libraries that a process has loaded: their symbols, their debug information, and the
/// bytes that are still as in their files. One thread uses a cache and all that is made from it.
#pragma once

#include "graph/process/roots.h"
#include "symbols/module_files.h"

#include <elfutils/libdw.h>

struct data_symbol;
struct symbol_table;
struct unwind_table;

/// Keeps modules' files open from one process or moment to the next.
struct module_cache;

/// `search` must outlive the result. Its `remote` is not asked.
struct module_cache *module_cache_new(const struct search_path *search);
void module_cache_free(struct module_cache *cache);
DEFINE_DROP(module_cache)

struct cached_module;

struct loaded_module {
	uint64_t start, end, bias;
	uint32_t row; ///< In `modules` of the profile that loaded_code_new() was given.
	const char *path;
	struct cached_module *cached; ///< Private.
};

struct loaded_code {
	ARRAY(struct loaded_module) modules; ///< Sorted by address, without the agent.
	const struct profile *profile; ///< As given.
	struct module_cache *cache;
};

/// `profile` has the modules that the process's placements name, in the same rows for every use of `cache`.
struct loaded_code loaded_code_new(struct module_cache *cache, const struct profile *profile,
				   const struct stopped_process *stopped);
void drop_loaded_code(struct loaded_code *code);

/// NULL outside every module.
const struct loaded_module *loaded_code_at(const struct loaded_code *code, uint64_t address);
/// The first module that has a symbol of this name, which is exported or in a symbol table; or NULL.
const struct loaded_module *loaded_code_definer(const struct loaded_code *code, const char *name);
/// Its address in the process, or 0. A program's copy of a library's variable comes before the library's.
uint64_t loaded_code_symbol(const struct loaded_code *code, const char *name);
/// The same within one module.
uint64_t loaded_module_symbol(const struct loaded_code *code, const struct loaded_module *module,
			      const char *name);
/// The variable around an address, with its address in the process. Its name is mangled.
bool loaded_code_variable_at(const struct loaded_code *code, uint64_t address, struct data_symbol *out);
/// What the module's file has for an address, up to the end of its segment. Empty if there is nothing.
struct bytes loaded_code_bytes(const struct loaded_code *code, uint64_t address);

/// Never NULL.
struct module_files *loaded_module_files(const struct loaded_code *code, const struct loaded_module *module);
struct symbol_table *loaded_module_symbols(const struct loaded_code *code,
					   const struct loaded_module *module);
/// NULL if it has no debug information that can be read.
Dwarf *loaded_module_dwarf(const struct loaded_code *code, const struct loaded_module *module);

/// NULL if its file is gone.
struct unwind_table *loaded_module_unwind_table(const struct loaded_code *code,
						const struct loaded_module *module);

/// What a reader of objects has learned about a module, and keeps for the next graph.
struct module_notes {
	void *state;
	void (*free)(void *state);
};

/// Zeroed at first. It is freed before the module's files are closed.
struct module_notes *loaded_module_notes(const struct loaded_module *module);
