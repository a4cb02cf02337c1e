/// Walks all units of a module's DWARF once, and keeps where its variables, functions and types are.
#include "graph/native/dwarf_index.h"

#include "base/memory.h"
#include "base/units.h"
#include "graph/native/type_names.h"
#include "symbols/variables.h"

#include <dwarf.h>
#include <string.h>

/// Mapped pages are given back whenever units of this size in all have been read.
#define RELEASE_EVERY_BYTES (64 * MIB)

enum {
	MAX_NESTING = 64
};

struct function_range {
	uint64_t start, end;
	void *entry;
};

/// The types from this entry on, up to the next such row, lie in this scope.
struct scope_start {
	uint64_t entry;
	uint32_t text;
};

struct definition {
	void *entry; ///< NULL if units disagree.
	int size, line;
};

struct dwarf_index {
	Dwarf *dwarf;
	struct indexed_variables variables[2];
	ARRAY(struct function_range) functions;
	ARRAY(struct scope_start) scopes;
	struct string_pool scope_texts;
	ARRAY(struct definition) definitions;
	struct map rows_by_name, rows_by_key; ///< One more than the row in `definitions`.
	bool has_types;
	uint64_t code_start;
};

/// Most scopes hold no type, so their text is made only on demand.
struct scope {
	struct scope *outer;
	Dwarf_Die *die;
	uint32_t text;
	bool is_function;
};

static uint32_t scope_text(struct dwarf_index *index, struct scope *scope)
{
	if (scope->text || !scope->outer)
		return scope->text;
	const char *name = dwarf_diename(scope->die);
	if (!name && dwarf_tag(scope->die) != DW_TAG_namespace)
		return scope_text(index, scope->outer);
	const char *outer = string_pool_text(&index->scope_texts, scope_text(index, scope->outer));
	SCOPED(memory) char *text = string_format("%s%s::", outer, name ? name : "(anonymous namespace)");
	return scope->text = string_pool_intern(&index->scope_texts, text);
}

static uint64_t name_key(const char *scope, const char *name)
{
	return hash_text(hash_text(0, scope), name);
}

static void add_definition(struct dwarf_index *index, Dwarf_Die *die, const char *scope, const char *name)
{
	struct definition found = { die->addr, dwarf_bytesize(die) };
	// C has no rule that one name is one type, nor has an anonymous namespace.
	if (!*scope || strstr(scope, "(anonymous"))
		dwarf_decl_line(die, &found.line);
	uint64_t key = name_key(scope, name);
	uint32_t row = map_get(&index->rows_by_name, key);
	if (row) {
		struct definition *known = &index->definitions.items[row - 1];
		if (known->size != found.size || known->line != found.line)
			known->entry = NULL;
		return;
	}
	row = 1 + (uint32_t)array_add(&index->definitions, found);
	map_put(&index->rows_by_name, key, row);
	if (dwarf_hasattr(die, DW_AT_containing_type)) {
		SCOPED(memory) char *whole = string_format("%s%s", scope, name);
		map_put(&index->rows_by_key, type_name_key(whole), row);
	}
}

static void add_type(struct dwarf_index *index, Dwarf_Die *die, struct scope *scope)
{
	uint32_t text = scope_text(index, scope);
	if (!index->scopes.count || index->scopes.items[index->scopes.count - 1].text != text)
		array_add(&index->scopes, { (uintptr_t)die->addr, text });
	const char *name = dwarf_diename(die);
	if (name && !scope->is_function && dwarf_tag(die) != DW_TAG_enumeration_type &&
	    dwarf_hasattr(die, DW_AT_byte_size) && !dwarf_hasattr(die, DW_AT_declaration))
		add_definition(index, die, string_pool_text(&index->scope_texts, text), name);
}

static void add_variable(struct dwarf_index *index, Dwarf_Die *die)
{
	uint64_t address;
	bool is_thread_local;
	if (variable_fixed_place(die, &address, &is_thread_local) && (address || is_thread_local))
		array_add(&index->variables[is_thread_local], { address, die->addr });
}

static void add_function(struct dwarf_index *index, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t more = 0; (more = dwarf_ranges(die, more, &base, &start, &end)) > 0;)
		if (start >= index->code_start && start < end)
			array_add(&index->functions, { start, end, die->addr });
}

/// A type unit defines a class apart from its declaration, which alone lies in the namespace.
static struct scope *declared_scope(struct dwarf_index *index, Dwarf_Die *die, struct scope *scope,
				    struct scope *room)
{
	Dwarf_Attribute attribute;
	Dwarf_Die declaration;
	if (!dwarf_formref_die(dwarf_attr(die, DW_AT_specification, &attribute), &declaration))
		return scope;
	*room = (struct scope){ 0 };
	for (size_t i = index->scopes.count, least = i > 256 ? i - 256 : 0; i-- > least;) {
		if (index->scopes.items[i].entry <= (uintptr_t)declaration.addr) {
			room->text = index->scopes.items[i].text;
			break;
		}
	}
	return room;
}

static void walk_scope(struct dwarf_index *index, Dwarf_Die *parent, struct scope *scope, unsigned depth)
{
	if (depth == MAX_NESTING)
		return;
	DWARF_EACH_CHILD(die, parent) {
		struct scope inner = { scope, &die, .is_function = scope->is_function }, declared;
		switch (dwarf_tag(&die)) {
		case DW_TAG_variable:
			add_variable(index, &die);
			break;
		case DW_TAG_base_type:
		case DW_TAG_pointer_type:
			index->has_types = true;
			break;
		case DW_TAG_enumeration_type:
			add_type(index, &die, scope);
			break;
		case DW_TAG_structure_type:
		case DW_TAG_class_type:
		case DW_TAG_union_type:
			inner.outer = declared_scope(index, &die, scope, &declared);
			add_type(index, &die, inner.outer);
			walk_scope(index, &die, &inner, depth + 1);
			break;
		case DW_TAG_subprogram:
			if (dwarf_hasattr(&die, DW_AT_declaration))
				break;
			add_function(index, &die);
			inner.is_function = true;
			walk_scope(index, &die, &inner, depth + 1);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
			walk_scope(index, &die, &inner, depth + 1);
			break;
		case DW_TAG_lexical_block:
			walk_scope(index, &die, scope, depth + 1);
			break;
		default:
			break;
		}
	}
}

/// For all the rows that start with the number by which they are sorted.
static int compare_first_words(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/// The last such row whose number is at most `key`, or NULL.
static const void *find_row(const void *rows, size_t count, size_t row_bytes, uint64_t key)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (*(const uint64_t *)((const char *)rows + middle * row_bytes) > key)
			high = middle;
		else
			low = middle + 1;
	}
	return low ? (const char *)rows + (low - 1) * row_bytes : NULL;
}

#define FIND_ROW(array, key) find_row((array)->items, (array)->count, sizeof *(array)->items, key)

static void walk_units(struct dwarf_index *index, Dwarf *dwarf, const struct module_files *files)
{
	Dwarf_Die unit, split;
	uint8_t type;
	Dwarf_Off released = 0;
	for (Dwarf_CU *at = NULL;
	     dwarf && dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &split) == 0;) {
		Dwarf_Die *root = type == DW_UT_skeleton && split.addr ? &split : &unit;
		if (!root->addr)
			continue;
		array_add(&index->scopes, { (uintptr_t)root->addr });
		walk_scope(index, root, &(struct scope){ 0 }, 0);
		if (dwarf_dieoffset(&unit) - released > RELEASE_EVERY_BYTES) {
			module_files_release_pages(files);
			released = dwarf_dieoffset(&unit);
		}
	}
}

static void dwarf_index_free(void *state)
{
	struct dwarf_index *index = state;
	array_free(&index->variables[0]);
	array_free(&index->variables[1]);
	array_free(&index->functions);
	array_free(&index->scopes);
	string_pool_free(&index->scope_texts);
	array_free(&index->definitions);
	map_free(&index->rows_by_name);
	map_free(&index->rows_by_key);
	free(index);
}

struct dwarf_index *dwarf_index_of(const struct loaded_code *code, const struct loaded_module *module)
{
	struct module_notes *notes = loaded_module_notes(module);
	Dwarf *dwarf = notes->state ? NULL : loaded_module_dwarf(code, module);
	if (!dwarf)
		return notes->state;
	const struct module_files *files = loaded_module_files(code, module);
	struct dwarf_index *index = NEW(struct dwarf_index);
	*notes = (struct module_notes){ index, dwarf_index_free };
	index->dwarf = dwarf;
	index->code_start = elf_file_code_start(module_files_dwarf(files));
	walk_units(index, dwarf, files);
	walk_units(index, files->shared ? dwarf_getalt(dwarf) : NULL, files);
	array_sort(&index->variables[0], compare_first_words);
	array_sort(&index->variables[1], compare_first_words);
	array_sort(&index->functions, compare_first_words);
	array_sort(&index->scopes, compare_first_words);
	return index;
}

Dwarf_Die dwarf_index_entry(const struct dwarf_index *index, void *entry)
{
	Dwarf_Die die;
	return entry && dwarf_die_addr_die(index->dwarf, entry, &die) ? die : (Dwarf_Die){ 0 };
}

Dwarf_Die dwarf_index_function(const struct dwarf_index *index, uint64_t address)
{
	const struct function_range *range = FIND_ROW(&index->functions, address);
	return dwarf_index_entry(index, range && address < range->end ? range->entry : NULL);
}

Dwarf_Die dwarf_index_variable(const struct dwarf_index *index, uint64_t address)
{
	const struct indexed_variable *variable = FIND_ROW(&index->variables[0], address);
	return dwarf_index_entry(index, variable && variable->address == address ? variable->entry : NULL);
}

static Dwarf_Die definition_at(const struct dwarf_index *index, uint32_t row)
{
	return dwarf_index_entry(index, row ? index->definitions.items[row - 1].entry : NULL);
}

Dwarf_Die dwarf_index_definition(const struct dwarf_index *index, const char *scope, const char *name)
{
	return definition_at(index, map_get(&index->rows_by_name, name_key(scope, name)));
}

Dwarf_Die dwarf_index_class(const struct dwarf_index *index, uint64_t key)
{
	return definition_at(index, map_get(&index->rows_by_key, key));
}

const struct indexed_variables *dwarf_index_variables(const struct dwarf_index *index, bool thread_local)
{
	return &index->variables[thread_local];
}

const char *dwarf_index_scope(const struct dwarf_index *index, const Dwarf_Die *type)
{
	const struct scope_start *start = FIND_ROW(&index->scopes, (uintptr_t)type->addr);
	return string_pool_text(&index->scope_texts, start ? start->text : 0);
}

bool dwarf_index_has_types(const struct dwarf_index *index)
{
	return index->has_types;
}

Dwarf_Die dwarf_inner_scope(Dwarf_Die *scope, uint64_t address)
{
	DWARF_EACH_CHILD(child, scope) {
		int tag = dwarf_tag(&child);
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    dwarf_haspc(&child, address) == 1)
			return child;
	}
	return (Dwarf_Die){ 0 };
}
