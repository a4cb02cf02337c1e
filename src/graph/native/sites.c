/// Searches the innermost functions of an allocating stack, inlined ones too, for one that names a type.
#include "graph/native/sites.h"

#include "base/memory.h"
#include "base/text.h"
#include "graph/native/layouts.h"
#include "graph/native/type_names.h"
#include "symbols/demangle.h"

#include <dwarf.h>

enum {
	/// Rows of `site_types`.
	ASK_CALLER,
	NOBODY_KNOWS,
	MAX_INLINED = 64,
};

/// A function that calls the allocator for a type, and for nothing else unless it is `only_innermost`.
static const struct allocating_function {
	const char *prefix; ///< Of its demangled name.
	const char *names; ///< Its own, with '|' between them.
	bool is_array, only_innermost;
	bool returns_pointer; ///< The type is what it returns, and not its first template argument.
} functions[] = {
	{ "__gnu_cxx::new_allocator<", "allocate", .is_array = true, .returns_pointer = true },
	{ "std::__new_allocator<", "allocate", .is_array = true, .returns_pointer = true },
	{ "std::__1::allocator<", "allocate", .is_array = true, .returns_pointer = true },
	{ "std::", "make_unique|make_unique_for_overwrite", .only_innermost = true },
	{ "std::_Function_base::_Base_manager<", "_M_create|_M_init_functor", .only_innermost = true },
	// rustc merges the functions that grow vectors with elements of one size, so their callers are asked.
	{ "alloc::raw_vec::RawVec<",
	  "with_capacity|with_capacity_in|with_capacity_zeroed_in|allocate_in|reserve|reserve_exact",
	  .is_array = true },
	{ "alloc::vec::Vec<", "push|push_mut|insert|insert_mut", .is_array = true },
	{ "alloc::collections::vec_deque::VecDeque<", "push_back|push_front|push_back_mut|push_front_mut",
	  .is_array = true },
	{ "alloc::boxed::Box<", "new|new_in|pin" },
};

/// The node's links would have to be known to walk it, and its container does that better.
static const char node_types[] = "_Rb_tree_node|_List_node|_Fwd_list_node|_Hash_node|__tree_node|__list_node|"
				 "__forward_list_node|__hash_node";

static bool is_lambda(struct type type)
{
	DWARF_EACH_CHILD(child, &type.die)
		if (starts_with(type_own_name((struct type){ child }), "operator()"))
			return true;
	return false;
}

static uint32_t add_site_type(struct native *native, struct type type, bool is_array)
{
	struct type_table *types = &native->types;
	int tag = type_tag(type);
	if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
		type = type_target(types, type);
	if (type_tag(type) == DW_TAG_array_type && !type_length(type)) {
		type = type_target(types, type);
		is_array = true;
	}
	struct site_type site = { true, is_array, .size = type_size(types, type) };
	if (!site.size)
		return NOBODY_KNOWS;
	if (type_is_library(type) && type_name_is_among(type_own_name(type), node_types)) {
		site.name = native_name(native, "node with ", type_argument(types, type, 0));
	} else {
		// The library's own objects come one at a time.
		site.is_array &= !(type_is_library(type) && *type_own_name(type) == '_');
		site.layout = layout_of(native, type, site.is_array ? FORM_ELEMENT : FORM_POINTEE);
		site.name = layout_name(native, site.layout, site.is_array ? EXTENT_ARRAY : EXTENT_ONE);
		if (!site.name && is_lambda(type))
			site.name = traversal_type(native->traversal, "lambda", false);
	}
	return (uint32_t)array_add(&native->site_types, site);
}

/// The entry that has a function's template arguments: its own, its abstract one, or its declaration.
static struct type first_argument(struct native *native, struct type function)
{
	for (int i = 0; i < 3; i++) {
		struct type argument = type_argument(&native->types, function, 0);
		Dwarf_Attribute attribute;
		if (type_exists(argument) ||
		    !((dwarf_attr(&function.die, DW_AT_abstract_origin, &attribute) ||
		       dwarf_attr(&function.die, DW_AT_specification, &attribute)) &&
		      dwarf_formref_die(&attribute, &function.die)))
			return argument;
	}
	return (struct type){ 0 };
}

static const char *function_symbol(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
}

char *function_name(Dwarf_Die *function)
{
	const char *symbol = function_symbol(function), *name = symbol ? symbol : dwarf_diename(function);
	return demangle_symbol(name ? name : "", &(enum language){ 0 });
}

bool function_is_library(const char *name)
{
	static const char *const prefixes[] = { "std::",  "__gnu_cxx::", "alloc::",
						"core::", "__rust",      "__rdl_" };
	for (size_t i = 0; i < LENGTH(prefixes); i++)
		if (starts_with(name + (*name == '<'), prefixes[i]))
			return true;
	return false;
}

static uint32_t ask_function(struct native *native, struct type function, bool is_innermost)
{
	const char *own = type_own_name(function), *symbol = function_symbol(&function.die);
	SCOPED(memory) char *name = function_name(&function.die);
	for (const struct allocating_function *row = functions; row < functions + LENGTH(functions); row++) {
		// gcc gives no symbol to a function that is made for a local type, such as a lambda's.
		bool is_in_scope = symbol ? starts_with(name, row->prefix) : row->only_innermost;
		if (!is_in_scope || !type_name_is_among(own, row->names))
			continue;
		if (row->only_innermost && !is_innermost)
			return NOBODY_KNOWS;
		struct type type = row->returns_pointer ? type_target(&native->types,
								      type_target(&native->types, function))
							: first_argument(native, function);
		return add_site_type(native, type, row->is_array);
	}
	return function_is_library(name) ? ASK_CALLER : NOBODY_KNOWS;
}

static uint32_t ask_frame(struct native *native, const struct frame *frame, bool is_innermost)
{
	struct dwarf_index *index = NULL;
	ARRAY_EACH(module, &native->image->code.modules)
		if (module->row == frame->module)
			index = type_table_index(&native->types, module);
	Dwarf_Die chain[MAX_INLINED],
		scope = index ? dwarf_index_function(index, frame->address) : (Dwarf_Die){ 0 };
	size_t count = 0;
	for (int depth = 0; scope.addr && depth < MAX_INLINED; depth++) {
		if (dwarf_tag(&scope) != DW_TAG_lexical_block)
			chain[count++] = scope;
		scope = dwarf_inner_scope(&scope, frame->address);
	}
	uint32_t row = count ? ASK_CALLER : NOBODY_KNOWS;
	for (; count-- && row == ASK_CALLER; is_innermost = false)
		row = ask_function(native, (struct type){ chain[count], index }, is_innermost);
	return row;
}

static uint32_t ask_site(struct native *native, uint32_t site)
{
	const struct site_frames *stacks = native->image->site_frames;
	uint32_t row = ASK_CALLER;
	for (uint32_t i = stacks->first.items[site]; i < stacks->first.items[site + 1] && row == ASK_CALLER;
	     i++) {
		const struct frame *frame = &stacks->frames.items[i];
		const bool is_innermost = i == stacks->first.items[site];
		const uint64_t key = ((uint64_t)frame->module << 44 ^ frame->address) << 1 | is_innermost;
		if (!map_get(&native->frame_rows, key))
			map_put(&native->frame_rows, key, 1 + ask_frame(native, frame, is_innermost));
		row = map_get(&native->frame_rows, key) - 1;
	}
	return row == ASK_CALLER ? NOBODY_KNOWS : row;
}

const struct site_type *site_type_of(struct native *native, const struct graph_block *block)
{
	const struct site_frames *stacks = native->image->site_frames;
	const uint32_t site = block->site;
	if (!native->has_stacks || site + 1 >= stacks->first.count)
		return NULL;
	if (!native->rows_by_site.count) {
		array_extend(&native->rows_by_site, stacks->first.count);
		array_extend(&native->site_types, NOBODY_KNOWS + 1);
	}
	if (!native->rows_by_site.items[site])
		native->rows_by_site.items[site] = ask_site(native, site);
	const struct site_type *type = &native->site_types.items[native->rows_by_site.items[site]];
	return type->is_known && (type->is_array ? block->size % type->size == 0 : block->size == type->size)
		       ? type
		       : NULL;
}

bool site_identify(struct native *native, struct object *object)
{
	const struct graph_block *block = object->block;
	const struct site_type *site = site_type_of(native, block);
	if (!site)
		return false;
	traversal_set_type(native->traversal, block, site->name, EVIDENCE_STACK);
	if (!site->layout || !layout_complete(native, site->layout)->slots.count)
		return false;
	*object = (struct object){ block->start, block, site->layout->row,
				   (uint32_t)LESSER(block->size / site->size, UINT32_MAX) };
	return true;
}
