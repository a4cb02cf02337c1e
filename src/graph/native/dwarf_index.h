/// What one pass over a module's DWARF finds: its variables, its functions, and its types by name. It is made
/// when it is first needed, and kept with the module from one graph to the next.
#pragma once

#include "graph/objects/loaded_code.h"

struct indexed_variable {
	uint64_t address; ///< As the file numbers it, or the offset in each thread's copy.
	void *entry; ///< For dwarf_index_entry().
};

struct indexed_variables {
	struct indexed_variable *items; ///< Sorted by address.
	size_t count, capacity;
};

struct dwarf_index;

/// NULL if the module has no debug information.
struct dwarf_index *dwarf_index_of(const struct loaded_code *code, const struct loaded_module *module);

/// Those that follow give an entry whose `addr` is NULL if there is none.
Dwarf_Die dwarf_index_entry(const struct dwarf_index *index, void *entry);
/// The function around an address of the file.
Dwarf_Die dwarf_index_function(const struct dwarf_index *index, uint64_t address);
/// The variable that starts at an address of the file.
Dwarf_Die dwarf_index_variable(const struct dwarf_index *index, uint64_t address);
/// The struct, class or union of this name, unless units disagree about it. `scope` is empty or ends with
/// "::".
Dwarf_Die dwarf_index_definition(const struct dwarf_index *index, const char *scope, const char *name);
/// The class with virtual functions whose name has this type_name_key().
Dwarf_Die dwarf_index_class(const struct dwarf_index *index, uint64_t key);

const struct indexed_variables *dwarf_index_variables(const struct dwarf_index *index, bool thread_local);
/// The namespaces and classes around a type's entry, such as "std::". Valid as long as the index.
const char *dwarf_index_scope(const struct dwarf_index *index, const Dwarf_Die *type);
/// Whether it describes types, which debug information with only lines does not.
bool dwarf_index_has_types(const struct dwarf_index *index);

/// The block or inlined function directly within `scope` that has an address of the file, if there is one.
Dwarf_Die dwarf_inner_scope(Dwarf_Die *scope, uint64_t address);

/// Declares `child` as each child of an entry in turn.
#define DWARF_EACH_CHILD(child, parent) \
	for (Dwarf_Die child, *more_##child = dwarf_child(parent, &child) == 0 ? &child : NULL; \
	     more_##child; more_##child = dwarf_siblingof(&child, &child) == 0 ? &child : NULL)
