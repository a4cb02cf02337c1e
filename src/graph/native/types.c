/// Reads types from DWARF entries.
#include "graph/native/types.h"

#include "base/memory.h"
#include "base/text.h"
#include "graph/native/type_names.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 16,
	/// Bounds a search through members, which in damaged DWARF may contain themselves.
	MAX_SEARCHED_MEMBERS = 2000,
};

void drop_type_table(struct type_table *table)
{
	string_pool_free(&table->texts);
	map_free(&table->definition_rows);
	array_free(&table->definitions);
}

struct dwarf_index *type_table_index(const struct type_table *table, const struct loaded_module *module)
{
	if (!module)
		return NULL;
	const char *name = basename(module->path);
	if (starts_with(name, "libc.so") || starts_with(name, "libc-2.") || starts_with(name, "ld-") ||
	    starts_with(name, "libm.so") || starts_with(name, "libpthread"))
		return NULL;
	return dwarf_index_of(table->code, module);
}

struct type type_table_class(struct type_table *table, const struct loaded_module *near, const char *name)
{
	const uint64_t key = type_name_key(name);
	struct type type = { .index = type_table_index(table, near) };
	if (type.index)
		type.die = dwarf_index_class(type.index, key);
	return type;
}

int type_tag(struct type type)
{
	return type_exists(type) ? dwarf_tag(&type.die) : 0;
}

const char *type_own_name(struct type type)
{
	const char *name = type_exists(type) ? dwarf_diename(&type.die) : NULL;
	return name ? name : "";
}

bool type_is_record(struct type type)
{
	int tag = type_tag(type);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

const char *type_scope(struct type type)
{
	return type_is_record(type) || type_tag(type) == DW_TAG_enumeration_type
		       ? dwarf_index_scope(type.index, &type.die)
		       : "";
}

static int language_of(struct type type)
{
	Dwarf_Die unit;
	return type_exists(type) && dwarf_diecu(&type.die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

bool type_is_c(struct type type)
{
	int language = language_of(type);
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

bool type_is_rust(struct type type)
{
	return language_of(type) == DW_LANG_Rust;
}

bool type_is_fortran(struct type type)
{
	int language = language_of(type);
	return language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
	       language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
}

bool type_is_library(struct type type)
{
	const char *scope = type_scope(type);
	return starts_with(scope, "std::") || starts_with(scope, "__gnu_cxx::") ||
	       ((starts_with(scope, "core::") || starts_with(scope, "alloc::") ||
		 starts_with(scope, "hashbrown::")) &&
		type_is_rust(type));
}

uint64_t entry_number(Dwarf_Die *entry, unsigned attribute, uint64_t otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr(entry, attribute, &found), &number) == 0 ? number : otherwise;
}

static Dwarf_Die referred_entry(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Die die;
	return dwarf_formref_die(dwarf_attr_integrate(entry, attribute, &found), &die) ? die
										       : (Dwarf_Die){ 0 };
}

static struct type search_definition(struct type_table *table, struct type type)
{
	const char *scope = type_scope(type), *name = type_own_name(type);
	struct type found = { dwarf_index_definition(type.index, scope, name), type.index };
	if (!dwarf_hasattr(&type.die, DW_AT_declaration))
		return type_exists(found) && dwarf_bytesize(&found.die) == dwarf_bytesize(&type.die) ? found
												     : type;
	ARRAY_EACH(module, &table->code->modules)
		if (!type_exists(found) && (found.index = type_table_index(table, module)))
			found.die = dwarf_index_definition(found.index, scope, name);
	return type_exists(found) ? found : type;
}

struct type type_unique(struct type_table *table, struct type type)
{
	if (!type_is_record(type) || !*type_own_name(type))
		return type;
	uint32_t row = map_get(&table->definition_rows, (uintptr_t)type.die.addr);
	if (!row) {
		row = 1 + (uint32_t)array_add(&table->definitions, search_definition(table, type));
		map_put(&table->definition_rows, (uintptr_t)type.die.addr, row);
	}
	return table->definitions.items[row - 1];
}

struct type type_of_entry(struct type_table *table, struct type near, Dwarf_Die *entry)
{
	struct type type = { referred_entry(entry, DW_AT_type), near.index };
	for (int depth = 0; depth < 4 * MAX_DEPTH && type_exists(type); depth++) {
		int tag = type_tag(type);
		if (dwarf_hasattr(&type.die, DW_AT_signature)) {
			type.die = referred_entry(&type.die, DW_AT_signature);
		} else if (tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
			   tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type) {
			// `uintptr_t` says more than the names that it is made from.
			if (tag == DW_TAG_typedef && !(type.alias && strstr(type.alias, "intptr_t")))
				type.alias = type_own_name(type);
			type.die = referred_entry(&type.die, DW_AT_type);
		} else {
			return dwarf_hasattr(&type.die, DW_AT_declaration) ? type_unique(table, type) : type;
		}
	}
	return (struct type){ 0 };
}

struct type type_target(struct type_table *table, struct type type)
{
	return type_exists(type) ? type_of_entry(table, type, &type.die) : type;
}

static bool find_argument(Dwarf_Die *parent, unsigned *position, bool in_pack, Dwarf_Die *out)
{
	DWARF_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_template_type_parameter && !(*position)--) {
			*out = child;
			return true;
		}
		if (tag == DW_TAG_GNU_template_parameter_pack && !in_pack &&
		    find_argument(&child, position, true, out))
			return true;
	}
	return false;
}

struct type type_argument(struct type_table *table, struct type type, unsigned position)
{
	Dwarf_Die argument;
	return type_exists(type) && find_argument(&type.die, &position, false, &argument)
		       ? type_of_entry(table, type, &argument)
		       : (struct type){ 0 };
}

uint64_t type_length(struct type array)
{
	uint64_t length = 1;
	DWARF_EACH_CHILD(range, &array.die) {
		uint64_t lower = entry_number(&range, DW_AT_lower_bound, type_is_fortran(array));
		uint64_t upper = entry_number(&range, DW_AT_upper_bound, lower - 1);
		if (dwarf_tag(&range) == DW_TAG_subrange_type)
			length *= entry_number(&range, DW_AT_count, upper + 1 - lower);
	}
	return length;
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

uint64_t type_size(struct type_table *table, struct type type)
{
	uint64_t count = 1;
	for (int depth = 0; depth < MAX_DEPTH && type_tag(type) == DW_TAG_array_type; depth++) {
		count *= type_length(type);
		type = type_target(table, type);
	}
	if (!type_exists(type))
		return 0;
	// clang leaves the definition of std::string to the library's own debug information.
	uint64_t otherwise = is_pointer(type_tag(type))                                 ? 8
			     : !type_name_is_among(type_own_name(type), "basic_string") ? 0
			     : strcmp(type_scope(type), "std::__cxx11::") == 0          ? 32
			     : strcmp(type_scope(type), "std::__1::") == 0              ? 24
											: 0;
	return count * entry_number(&type.die, DW_AT_byte_size, otherwise);
}

static bool is_member(Dwarf_Die *entry)
{
	return dwarf_tag(entry) == DW_TAG_member || dwarf_tag(entry) == DW_TAG_inheritance;
}

bool member_offset(Dwarf_Die *member, uint32_t *out)
{
	if (!is_member(member) || dwarf_hasattr(member, DW_AT_declaration) ||
	    dwarf_hasattr(member, DW_AT_bit_size))
		return false;
	uint64_t offset = dwarf_hasattr(member, DW_AT_data_member_location)
				  ? entry_number(member, DW_AT_data_member_location, UINT64_MAX)
				  : 0;
	*out = (uint32_t)offset;
	return offset <= INT32_MAX;
}

static uint64_t find_alignment(struct type_table *table, struct type type, int depth, int *budget)
{
	if (!type_exists(type) || depth == MAX_DEPTH || --*budget < 0)
		return 1;
	if (dwarf_hasattr(&type.die, DW_AT_alignment))
		return entry_number(&type.die, DW_AT_alignment, 1);
	if (type_tag(type) == DW_TAG_array_type)
		return find_alignment(table, type_target(table, type), depth + 1, budget);
	if (!type_is_record(type)) {
		bool is_complex = entry_number(&type.die, DW_AT_encoding, 0) == DW_ATE_complex_float;
		return type_size(table, type) >> is_complex;
	}
	uint64_t alignment = dwarf_hasattr(&type.die, DW_AT_declaration) ? 8 : 1;
	uint32_t offset;
	DWARF_EACH_CHILD(child, &type.die) {
		if (!member_offset(&child, &offset))
			continue;
		uint64_t own = find_alignment(table, type_of_entry(table, type, &child), depth + 1, budget);
		uint64_t declared = entry_number(&child, DW_AT_alignment, 1);
		alignment = GREATER(alignment, GREATER(own, declared));
	}
	return alignment;
}

uint64_t type_alignment(struct type_table *table, struct type type)
{
	uint64_t alignment = find_alignment(table, type, 0, &(int){ MAX_SEARCHED_MEMBERS });
	return alignment ? alignment : 1;
}

static const char *spell(struct type_table *table, struct type type, int depth)
{
	const char *own = type_own_name(type);
	if (*own) {
		SCOPED(memory) char *whole = string_format("%s%s", type_scope(type), own);
		SCOPED(memory) char *simple = type_name_simplify(whole, type_is_rust(type));
		return string_pool_format(&table->texts, "%s", simple);
	}
	int tag = type_tag(type);
	if (depth == MAX_DEPTH || !(is_pointer(tag) || tag == DW_TAG_array_type))
		return type.alias;
	struct type target = type_target(table, type);
	const char *inner = type_exists(target) ? spell(table, target, depth + 1) : "void";
	if (!inner)
		return type.alias;
	if (tag != DW_TAG_array_type)
		return string_pool_format(&table->texts, "%s*", inner);
	return string_pool_format(&table->texts, type_is_rust(type) ? "[%s; %llu]" : "%s[%llu]", inner,
				  (unsigned long long)type_length(type));
}

const char *type_name(struct type_table *table, struct type type)
{
	return type_exists(type) ? spell(table, type, 0) : NULL;
}

static struct member find_member(struct type_table *table, struct type type, const char *names, int depth,
				 int *budget)
{
	uint32_t offset;
	if (!type_is_record(type) || depth == MAX_DEPTH || --*budget < 0)
		return (struct member){ 0 };
	DWARF_EACH_CHILD(child, &type.die) {
		const char *name = member_offset(&child, &offset) ? dwarf_diename(&child) : NULL;
		if (name && type_name_is_among(name, names))
			return (struct member){ type_of_entry(table, type, &child), offset, true };
	}
	DWARF_EACH_CHILD(child, &type.die) {
		if (!member_offset(&child, &offset))
			continue;
		struct member found =
			find_member(table, type_of_entry(table, type, &child), names, depth + 1, budget);
		found.offset += offset;
		if (found.exists)
			return found;
	}
	return (struct member){ 0 };
}

struct member type_member(struct type_table *table, struct type type, const char *names)
{
	return find_member(table, type, names, 0, &(int){ MAX_SEARCHED_MEMBERS });
}
