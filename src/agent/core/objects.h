/// The loaded ELF objects and their dynamic symbols, read without the loader's help or its lock.
///
/// Walking the list is safe while no library is being unloaded, which holds at start-up.
#pragma once

#include "agent/core/nolibc.h"

#include <link.h>

/// The program comes first, and the others follow through `l_next` in the order of lookup.
struct link_map *objects_first(void);
struct link_map *objects_own(void); ///< The agent.
/// These two are NULL under another libc than glibc.
struct link_map *objects_loader(void);
struct link_map *objects_libc(void);
/// Takes the objects that are loaded now for those that the program started with, which are never unloaded.
void objects_mark_initial(void);
/// Whether the object was loaded after that call. False if there has been none.
bool object_was_opened_later(const struct link_map *object);
/// Whether the agent comes after libc, as when `attach` has loaded it. Its exported hooks then get no calls
/// by themselves.
bool objects_own_is_late(void);
/// Where the search begins for the real functions that the exported hooks replace.
struct link_map *objects_behind_own(void);
/// Whether `dlmopen` has made a second list, as far as this libc tells.
bool objects_have_namespaces(void);
/// Whether the loader is in the middle of adding objects.
bool objects_are_being_added(void);

/// NULL if the headers cannot be found.
const Elf64_Phdr *object_segments(const struct link_map *object, size_t *count);
/// The loadable segment that holds `address`, or NULL.
const Elf64_Phdr *object_segment_at(const struct link_map *object, uintptr_t address);
/// The value of a dynamic entry, or 0.
uintptr_t object_value(const struct link_map *object, Elf64_Sxword tag);
/// The table that a dynamic entry points to, or NULL.
void *object_table(const struct link_map *object, Elf64_Sxword tag);

enum relocation_table {
	RELOCATIONS_PLT,
	RELOCATIONS_DATA,
};

/// The rows of that table, without the relative ones at its start, which name no symbol.
const Elf64_Rela *object_relocations(const struct link_map *object, enum relocation_table which,
				     size_t *count);
/// Of its dynamic symbols; 0 without a GNU hash table.
size_t object_symbol_count(const struct link_map *object);
/// Whether it refers to one of these symbols without defining it. NULL ends the names.
bool object_imports_any(const struct link_map *object, const char *const *names);
/// Whether its file name, without folders, starts so.
bool object_is_named(const struct link_map *object, const char *prefix);

struct definition {
	struct link_map *object; ///< NULL if there is none.
	Elf64_Sym *symbol;
};

/// The default version of a symbol that this object defines.
struct definition object_find(struct link_map *object, const char *name);
/// The first definition in `first` or any later object.
struct definition objects_find(struct link_map *first, const char *name);
/// The object's other versions of that name, one by one. Start with NULL for `after`; NULL ends them.
Elf64_Sym *definition_other_version(struct definition definition, const Elf64_Sym *after);
/// NULL for no definition. Runs the resolver of an indirect function.
void *definition_address(struct definition definition);
/// As dlsym(RTLD_NEXT).
void *objects_next(const char *name);
