/// Walks a DWARF compilation unit to find the functions that hold a batch of addresses.
#include "symbols/unit_walk.h"

#include <dwarf.h>
#include <string.h>

enum {
	MAX_DEPTH = 512
};

struct walker {
	struct unit_walk job;
	Dwarf *dwarf;
	size_t unassigned_count;
	uint32_t scope_count;
	/// Also look for functions within types and within other functions, which is rarely needed.
	bool thorough;
};

/// A function, or an inlined copy of one, that holds some of the addresses.
struct scope {
	uint32_t number; ///< 0 outside any function.
	struct place place; ///< Without a file and line, which depend on the address.
};

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value : 0;
}

/// gcc splits a function in two, and may inline one half back. It "calls" that from the declaration.
static bool is_own_half(Dwarf_Die *inlined)
{
	return number_of(inlined, DW_AT_call_line) == number_of(inlined, DW_AT_decl_line) &&
	       number_of(inlined, DW_AT_call_column) == number_of(inlined, DW_AT_decl_column);
}

/// Whether `longer` is `name` with scopes before it. `clang -g1` describes no scopes.
static bool qualifies(const struct profile *profile, text_id longer, text_id name)
{
	const char *whole = profile_text(profile, longer), *part = profile_text(profile, name);
	size_t whole_length = strlen(whole), length = strlen(part);
	return whole_length > length && whole[whole_length - length - 1] == ':' &&
	       strcmp(whole + whole_length - length, part) == 0;
}

/// `known` is what the symbol table said of an address within `die`.
static struct place describe(struct walker *walker, Dwarf_Die *die, const struct scope *outer,
			     const struct place *known)
{
	struct place place = function_names_get(walker->job.names, die);
	if (!outer->number) {
		if (!place.function ||
		    qualifies(walker->job.places->profile, known->function, place.function))
			place.function = known->function;
		return place;
	}
	if (!place.function || (place.function == outer->place.function && is_own_half(die)))
		return outer->place;
	struct place call = outer->place;
	call.line = line_if_known(number_of(die, DW_AT_call_line));
	if (dwarf_hasattr(die, DW_AT_call_file))
		call.file = line_table_file(walker->job.lines, number_of(die, DW_AT_call_file));
	place.inlined_into = place_index_add(walker->job.places, call);
	return place;
}

/// Moves the addresses within `die` from `outer` to a new scope. Its number is 0 if there are none.
static struct scope assign_addresses(struct walker *walker, Dwarf_Die *die, const struct scope *outer)
{
	struct scope scope = { 0 };
	// This asks only the abbreviation, and rules out declarations.
	if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
		return scope;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		if (start < walker->job.code_start)
			continue;
		BATCH_EACH(item, walker->job.batch, start, end) {
			if (item->scope != outer->number)
				continue;
			if (!scope.number)
				scope = (struct scope){ ++walker->scope_count,
							describe(walker, die, outer, &item->place) };
			item->scope = scope.number;
			item->place = scope.place;
			walker->unassigned_count -= !outer->number;
		}
	}
	return scope;
}

/// Whether to look inside `die`, and in which scope.
static bool visit(struct walker *walker, Dwarf_Die *die, const struct scope *outer, struct scope *inner)
{
	static const struct scope outside = { 0 };
	*inner = *outer;
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		*inner = assign_addresses(walker, die, &outside);
		return inner->number || walker->thorough;
	case DW_TAG_inlined_subroutine:
		*inner = outer->number ? assign_addresses(walker, die, outer) : outside;
		return inner->number;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return walker->thorough;
	default:
		return false;
	}
}

/// Like dwarf_siblingof(), which would read all the children again unless the compiler stored a shortcut.
/// `children_end` is the zero byte that ends them, if we have been there.
static int next_sibling(const struct walker *walker, Dwarf_Die *die, uint8_t *children_end, Dwarf_Die *next)
{
	if (!children_end || !dwarf_die_addr_die(walker->dwarf, children_end + 1, next) ||
	    next->cu != die->cu) {
		*next = (Dwarf_Die){ 0 };
		return dwarf_siblingof(die, next);
	}
	return children_end[1] == 0;
}

/// Returns the zero byte that ends the children, or NULL if it did not get there.
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static uint8_t *walk_children(struct walker *walker, Dwarf_Die *parent, const struct scope *outer,
			      unsigned depth)
{
	Dwarf_Die die, next;
	if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
		return NULL;
	for (; outer->number || walker->unassigned_count; die = next) {
		struct scope inner;
		uint8_t *end = visit(walker, &die, outer, &inner)
				       ? walk_children(walker, &die, &inner, depth + 1)
				       : NULL;
		if (!outer->number && !walker->unassigned_count)
			break;
		int status = next_sibling(walker, &die, end, &next);
		if (status)
			return status > 0 && next.addr > die.addr ? next.addr : NULL;
	}
	return NULL;
}

void unit_walk(const struct unit_walk *walk, Dwarf_Die *unit)
{
	struct walker walker = { .job = *walk,
				 .dwarf = dwarf_cu_getdwarf(unit->cu),
				 .unassigned_count = walk->batch->count,
				 // rustc defines methods within their types.
				 .thorough = dwarf_srclang(unit) == DW_LANG_Rust };
	walk_children(&walker, unit, &(struct scope){ 0 }, 0);
	if (walker.unassigned_count && !walker.thorough) {
		walker.thorough = true;
		walk_children(&walker, unit, &(struct scope){ 0 }, 0);
	}
}
