/// Answers questions about the types in a process's DWARF, across its units and modules. Every function takes
/// the zeroed type, which stands for void or for one that is unknown, and then gives another such.
#pragma once

#include "base/intern.h"
#include "graph/native/dwarf_index.h"

struct type {
	Dwarf_Die die;
	struct dwarf_index *index;
	const char *alias; ///< The last typedef on the way to it, or NULL.
};

/// Lasts for one graph. Only `code` has to be set.
struct type_table {
	const struct loaded_code *code;
	struct string_pool texts;
	struct map definition_rows; ///< From an entry to one more than its row.
	ARRAY(struct type) definitions;
};

void drop_type_table(struct type_table *table);

/// NULL also for the C library, whose variables are the allocator's and whose types explain little.
struct dwarf_index *type_table_index(const struct type_table *table, const struct loaded_module *module);
/// The class with virtual functions that has this name in any spelling, from `near` if it is there.
struct type type_table_class(struct type_table *table, const struct loaded_module *near, const char *name);

static inline bool type_exists(struct type type)
{
	return type.die.addr;
}

/// 0 if it does not exist.
int type_tag(struct type type);
/// As it stands in the entry, without its scope. Never NULL.
const char *type_own_name(struct type type);
/// Empty, or as in "std::".
const char *type_scope(struct type type);
bool type_is_c(struct type type);
bool type_is_rust(struct type type);
bool type_is_fortran(struct type type);
bool type_is_record(struct type type);
/// Whether it belongs to the standard library of C++ or Rust.
bool type_is_library(struct type type);
/// A constant attribute, or `otherwise`.
uint64_t entry_number(Dwarf_Die *entry, unsigned attribute, uint64_t otherwise);

/// The type of an entry in the same module as `near`, without typedefs and qualifiers. A declaration is
/// replaced by its definition, if any module has one.
struct type type_of_entry(struct type_table *table, struct type near, Dwarf_Die *entry);
/// What a pointer points to, or an array holds.
struct type type_target(struct type_table *table, struct type type);
/// The one entry that stands for a type that many units define.
struct type type_unique(struct type_table *table, struct type type);
/// The template argument that is a type, of a class or a function. Packs count as their members.
struct type type_argument(struct type_table *table, struct type type, unsigned position);

/// 0 if it is unknown.
uint64_t type_size(struct type_table *table, struct type type);
uint64_t type_alignment(struct type_table *table, struct type type);
/// The number of elements in all dimensions of an array; 0 if it is open.
uint64_t type_length(struct type array);
/// For people. NULL if it has no name. Valid as long as the table.
const char *type_name(struct type_table *table, struct type type);

/// False for a static member, a bit field or a virtual base.
bool member_offset(Dwarf_Die *member, uint32_t *out);

struct member {
	struct type type;
	uint32_t offset;
	bool exists;
};

/// The member with one of `names`, which have '|' between them. The type's own members come first, and then
/// those of its bases and members.
struct member type_member(struct type_table *table, struct type type, const char *names);
