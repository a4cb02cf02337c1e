/// Builds the qualified name of a function from its DWARF entry.
#include "symbols/function_names.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/demangle.h"

#include <dwarf.h>
#include <string.h>

enum {
	/// These two stop the cycles and the endless nesting of damaged files.
	MAX_REFERENCES = 16,
	MAX_NESTING = 64,
	/// C++17, C++20 and later codes are newer than the oldest dwarf.h that we build with.
	LANG_CXX_17 = 0x2a,
	LANG_CXX_20 = 0x2b,
	LANG_C_17 = 0x2c,
	LANG_FORTRAN_18 = 0x2d,
};

/// A run of `function_names.children`.
struct child_range {
	size_t first, count;
};

/// Both maps go from a DIE's address in memory to an index plus 1.
struct function_names {
	struct symbol_table *symbols;
	struct string_pool *strings;
	ARRAY(struct place) known;
	struct map known_by_die;
	/// A DIE does not point to its parent. We go down from the root, and list each scope's children once.
	ARRAY(void *) children;
	ARRAY(struct child_range) ranges;
	struct map range_by_die;
};

struct function_names *function_names_new(struct symbol_table *symbols, struct string_pool *strings)
{
	struct function_names *names = NEW(struct function_names);
	*names = (struct function_names){ .symbols = symbols, .strings = strings };
	return names;
}

void function_names_free(struct function_names *names)
{
	if (!names)
		return;
	array_free(&names->known);
	map_free(&names->known_by_die);
	array_free(&names->children);
	array_free(&names->ranges);
	map_free(&names->range_by_die);
	free(names);
}

static bool follow(Dwarf_Die *die, unsigned reference)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;
	if (!dwarf_formref_die(dwarf_attr(die, reference, &attribute), &target))
		return false;
	*die = target;
	return true;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static int source_language(Dwarf_Die *die)
{
	Dwarf_Die unit;
	return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

static enum language language_from_dwarf(int code)
{
	switch (code) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case LANG_C_17:
		return LANGUAGE_C;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case LANG_CXX_17:
	case LANG_CXX_20:
		return LANGUAGE_CXX;
	case DW_LANG_Rust:
		return LANGUAGE_RUST;
	case DW_LANG_Fortran77:
	case DW_LANG_Fortran90:
	case DW_LANG_Fortran95:
	case DW_LANG_Fortran03:
	case DW_LANG_Fortran08:
	case LANG_FORTRAN_18:
		return LANGUAGE_FORTRAN;
	case DW_LANG_Go:
		return LANGUAGE_GO;
	case DW_LANG_Julia:
		return LANGUAGE_JULIA;
	default:
		return code > 0 ? LANGUAGE_OTHER : LANGUAGE_UNKNOWN;
	}
}

static struct child_range children_of(struct function_names *names, Dwarf_Die *scope)
{
	uint32_t number = map_get(&names->range_by_die, (uintptr_t)scope->addr);
	if (number)
		return names->ranges.items[number - 1];
	struct child_range range = { .first = names->children.count };
	Dwarf_Die child;
	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
		array_add(&names->children, child.addr);
	range.count = names->children.count - range.first;
	map_put(&names->range_by_die, (uintptr_t)scope->addr, (uint32_t)array_add(&names->ranges, range) + 1);
	return range;
}

/// False if the parent is the unit itself.
static bool find_parent(struct function_names *names, Dwarf_Die *die, Dwarf_Die *parent)
{
	if (!dwarf_diecu(die, parent, NULL, NULL))
		return false;
	for (unsigned depth = 0; depth < MAX_NESTING; depth++) {
		struct child_range range = children_of(names, parent);
		size_t after = 0; // The first child that starts after `die`.
		for (size_t high = range.count; after < high;) {
			size_t middle = (after + high) / 2;
			if (names->children.items[range.first + middle] <= die->addr)
				after = middle + 1;
			else
				high = middle;
		}
		if (!after)
			return false;
		void *holder = names->children.items[range.first + after - 1];
		if (holder == die->addr)
			return depth > 0;
		if (!dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), holder, parent))
			return false;
	}
	return false;
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (unsigned i = 0; i < MAX_REFERENCES; i++)
		if (!follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification))
			break;
	return die;
}

/// The name that the linker knows, if it is a mangled one.
static char *demangled_name(Dwarf_Die *function, enum language *language)
{
	const char *symbol = string_of(function, DW_AT_linkage_name);
	if (!symbol)
		symbol = string_of(function, DW_AT_MIPS_linkage_name);
	if (!symbol)
		symbol = string_of(function, DW_AT_name); // gcc names some functions of its own making so.
	if (!symbol || *symbol != '_')
		return NULL;
	SCOPED(memory) char *name = demangle_symbol(symbol, language);
	return *language == LANGUAGE_UNKNOWN ? NULL : TAKE(name);
}

/// What a scope adds to the names within it, or NULL. `inner` is the name so far.
static const char *scope_name(Dwarf_Die *scope, const char *inner)
{
	const char *name = string_of(scope, DW_AT_name);
	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return name ? name : "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		if (!name && follow(scope, DW_AT_signature))
			name = string_of(scope, DW_AT_name);
		if (name && strncmp(name, "<lambda", 7) != 0)
			return name;
		return name || strncmp(inner, "operator()", 10) == 0 ? "{lambda}" : "{unnamed type}";
	case DW_TAG_enumeration_type:
	case DW_TAG_module:
	case DW_TAG_subprogram:
		return name;
	default:
		return NULL;
	}
}

/// For functions without a mangled name: gcc gives none to those that are local to a file.
static char *qualified_name(struct function_names *names, Dwarf_Die *function, const char *own_name)
{
	char *name = string_copy(own_name);
	Dwarf_Die die = declaration_of(*function), scope;
	for (unsigned depth = 0; depth < MAX_NESTING && find_parent(names, &die, &scope); depth++) {
		die = declaration_of(scope);
		enum language language;
		SCOPED(memory)
		char *whole =
			dwarf_tag(&scope) == DW_TAG_subprogram ? demangled_name(&scope, &language) : NULL;
		const char *prefix = whole ? whole : scope_name(&scope, name);
		if (prefix) {
			SCOPED(memory) char *inner = name;
			name = string_format("%s::%s", prefix, inner);
		}
		if (whole)
			break;
	}
	return name;
}

/// A C library defines `__strdup`, and exports it as `strdup`.
static const char *public_name(struct function_names *names, Dwarf_Die *function, const char *name)
{
	if (*name != '_' || !dwarf_hasattr_integrate(function, DW_AT_external))
		return name;
	const char *symbol = string_of(function, DW_AT_linkage_name);
	const char *alias = symbol_table_public_name(names->symbols, symbol ? symbol : name);
	return alias && strspn(alias, "_") <= strspn(name, "_") && strncmp(alias, "__GI_", 5) != 0 ? alias
												   : name;
}

/// Julia ends the name of an inlined function with a semicolon. The body of a function with keywords is
/// `#fit#3`. A closure is `#fit##0` from 1.12, and only a number such as `#8` before that and at the top
/// level.
static char *julia_name(const char *name)
{
	if (*name != '#')
		return string_copy_n(name, strcspn(name, ";"));
	const char *function = name + strspn(name, "#");
	int length = (int)strcspn(function, "#;");
	if (!length || (*function >= '0' && *function <= '9'))
		return string_copy("<closure>");
	return string_format("%.*s%s", length, function,
			     starts_with(function + length, "##") ? ".<closure>" : "");
}

static char *name_function(struct function_names *names, Dwarf_Die *function, enum language *language)
{
	enum language mangling;
	char *demangled = demangled_name(function, &mangling);
	if (demangled) {
		*language = mangling;
		return demangled;
	}
	const char *name = string_of(function, DW_AT_name);
	if (!name)
		return NULL;
	if (*language == LANGUAGE_JULIA)
		return julia_name(name);
	if (*language == LANGUAGE_C)
		return demangle_symbol(public_name(names, function, name), &mangling);
	// A dot outside template arguments marks a piece that the compiler split off, such as `f._omp_fn.0`.
	if (name[strcspn(name, ".< ")] == '.')
		return demangle_symbol(name, &mangling);
	return qualified_name(names, function, name);
}

struct place function_names_get(struct function_names *names, Dwarf_Die *function)
{
	Dwarf_Die origin = *function;
	follow(&origin, DW_AT_abstract_origin);
	uint32_t number = map_get(&names->known_by_die, (uintptr_t)origin.addr);
	if (number)
		return names->known.items[number - 1];

	// After LTO the declaration's unit has the true language. The units that dwz makes have none.
	Dwarf_Die declaration = declaration_of(origin);
	int code = source_language(&declaration);
	if (code <= 0)
		code = source_language(function);
	enum language language = language_from_dwarf(code);
	// The assembler describes each alias as a function of its own.
	SCOPED(memory)
	char *name = code == DW_LANG_Mips_Assembler ? NULL : name_function(names, &origin, &language);

	struct place place = { .function = string_pool_intern(names->strings, name), .language = language };
	map_put(&names->known_by_die, (uintptr_t)origin.addr, (uint32_t)array_add(&names->known, place) + 1);
	return place;
}
