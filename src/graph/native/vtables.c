/// Reads vtables and type_info objects as the Itanium C++ ABI lays them out.
#include "graph/native/vtables.h"

#include "base/memory.h"
#include "base/text.h"
#include "graph/native/layouts.h"
#include "graph/native/type_names.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

#include <dwarf.h>

enum {
	MAX_NAME_BYTES = 4096,
	MAX_OFFSET = 1 << 24,
	/// Without a size to check, a block with so many whole objects is not called after its first.
	MANY_OBJECTS = 8,
	SEARCHED_POINTERS = 256,
};

/// The mangled name in the type_info of the vtable at `address`.
static bool read_rtti_name(const struct native *native, uint64_t address, char *out, size_t size)
{
	const uint64_t info = native_word(native, address - 8);
	return loaded_code_at(&native->image->code, info) &&
	       heap_image_name(native->image, native_word(native, info + 8), out, size);
}

static char *demangle_after(const char *symbol, const char *prefix)
{
	SCOPED(memory) char *text = demangle_symbol(symbol, &(enum language){ 0 });
	return starts_with(text, prefix) ? string_copy(text + strlen(prefix)) : NULL;
}

static char *class_name(const struct native *native, uint64_t address)
{
	char name[MAX_NAME_BYTES];
	// A type_info is itself an object of one of the ABI's classes.
	if (read_rtti_name(native, native_word(native, native_word(native, address - 8)), name,
			   sizeof name) &&
	    starts_with(name, "N10__cxxabiv1") && read_rtti_name(native, address, name, sizeof name)) {
		SCOPED(memory) char *symbol = string_format("_ZTS%s", name + (*name == '*'));
		return demangle_after(symbol, "typeinfo name for ");
	}
	struct data_symbol symbol;
	return loaded_code_variable_at(&native->image->code, address, &symbol) &&
			       starts_with(symbol.name, "_ZTV") && address - symbol.address >= 16
		       ? demangle_after(symbol.name, "vtable for ")
		       : NULL;
}

/// For a class whose name the compiler spells differently in DWARF, such as one with a lambda among its
/// arguments. Most vtables start with two destructors, of which the second frees the object and is never
/// inherited.
static struct type class_by_destructor(struct native *native, uint64_t address, const char *name)
{
	const uint64_t code = native_word(native, address + 8);
	const struct loaded_module *module = loaded_code_at(&native->image->code, code);
	struct type function = { .index = type_table_index(&native->types, module) };
	if (function.index)
		function.die = dwarf_index_function(function.index, code - module->bias);
	const char *own = type_own_name(function);
	if (*own != '~' || !memmem(name, strlen(name), own + 1, strcspn(own + 1, "<")))
		return (struct type){ 0 };
	DWARF_EACH_CHILD(child, &function.die)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			return type_target(&native->types, type_of_entry(&native->types, function, &child));
	return (struct type){ 0 };
}

static struct vtable read_vtable(struct native *native, const struct loaded_module *module, uint64_t address)
{
	struct vtable vtable = { .offset = -native_word(native, address - 16) };
	SCOPED(memory) char *whole = vtable.offset < MAX_OFFSET ? class_name(native, address) : NULL;
	if (!whole)
		return vtable;
	SCOPED(memory) char *name = type_name_simplify(whole, false);
	const bool has_value =
		type_name_is_among(name, "std::_Sp_counted_ptr_inplace|std::__shared_ptr_emplace");
	vtable.is_control_block =
		has_value ||
		type_name_is_among(name,
				   "std::_Sp_counted_ptr|std::_Sp_counted_deleter|std::__shared_ptr_pointer");
	SCOPED(memory) char *argument = vtable.is_control_block ? type_name_first_argument(name) : NULL;
	vtable.name = string_pool_format(&native->types.texts, "%s%s",
					 argument && !has_value ? "reference count of " : "",
					 argument ? argument : name);
	struct type type = type_table_class(&native->types, module, whole);
	const bool is_found_by_name = type_exists(type);
	if (!is_found_by_name && !vtable.offset)
		type = class_by_destructor(native, address, whole);
	vtable.layouts[FORM_VALUE] = layout_of(native, type, FORM_VALUE);
	vtable.layouts[FORM_POINTEE] = layout_of(native, type, FORM_POINTEE);
	if (is_found_by_name && has_value == vtable.is_control_block)
		vtable.type = layout_name(native, vtable.layouts[FORM_POINTEE], EXTENT_ONE);
	if (!vtable.type)
		vtable.type = traversal_type(native->traversal, vtable.name, vtable.is_control_block);
	return vtable;
}

const struct vtable *vtable_of(struct native *native, uint64_t address)
{
	const uint64_t word = native_word(native, address);
	uint32_t row = map_get(&native->vtable_rows, word);
	if (!row) {
		const struct loaded_module *module =
			word % 8 ? NULL : loaded_code_at(&native->image->code, word);
		if (!module)
			return NULL;
		row = 1 + (uint32_t)array_add(&native->vtables, read_vtable(native, module, word));
		map_put(&native->vtable_rows, word, row);
	}
	return native->vtables.items[row - 1].name ? &native->vtables.items[row - 1] : NULL;
}

/// For a class whose size is unknown: tells one object from an array, and from a block of many kinds.
static enum extent extent_by_vtables(struct native *native, const struct graph_block *block)
{
	const uint64_t end = graph_block_end(block), first = native_word(native, block->start);
	uint64_t at = block->start + 8;
	for (int i = 0, objects = 0;
	     i < SEARCHED_POINTERS && (at = native_next_pointer(native, at, end)) < end; i++, at += 8) {
		if (native_word(native, at) == first)
			return block->size % (at - block->start) <= block_slack(native, block) ? EXTENT_ARRAY
											       : EXTENT_MORE;
		const struct vtable *other = block->size >= 4096 ? vtable_of(native, at) : NULL;
		if (other && !other->offset && ++objects == MANY_OBJECTS)
			return EXTENT_MORE;
	}
	return EXTENT_ONE;
}

bool vtable_identify(struct native *native, struct object *object)
{
	const struct graph_block *block = object->block;
	const struct vtable *found = block->size >= 8 ? vtable_of(native, block->start) : NULL;
	if (!found || found->offset)
		return false;
	const struct vtable vtable = *found;
	struct layout *layout = vtable.layouts[FORM_POINTEE];
	if (layout && (!layout->size || layout->size > block->size))
		return false;
	enum extent extent = layout && block_has_size(native, block, layout->size) ? EXTENT_ONE
			     : vtable.is_control_block                             ? EXTENT_ONE
						       : extent_by_vtables(native, block);
	if (layout && !block_has_size(native, block, layout->size) && !vtable.is_control_block &&
	    extent != EXTENT_ARRAY)
		extent = EXTENT_MORE;
	if (extent == EXTENT_MORE)
		return false;
	uint32_t type = vtable.type;
	if (extent == EXTENT_ARRAY) {
		// An array of structs that start with such an object looks the same, but for the distance.
		if (layout &&
		    native_word(native, block->start + layout->size) != native_word(native, block->start))
			return false;
		type = traversal_type(native->traversal,
				      string_pool_format(&native->types.texts, "%s[]", vtable.name), false);
		layout = layout ? layout_as_element(native, layout) : NULL;
	}
	traversal_set_type(native->traversal, block, type, EVIDENCE_VTABLE);
	if (!layout)
		return false;
	*object = (struct object){ block->start, block, layout->row,
				   extent == EXTENT_ONE
					   ? 1
					   : (uint32_t)LESSER(block->size / layout->size, UINT32_MAX) };
	return true;
}
