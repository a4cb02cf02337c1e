/// Describes Rust's enums, its counted pointers, and the pointers that come with a length or a vtable.
#include "base/text.h"
#include "graph/native/follow.h"
#include "graph/native/layouts.h"
#include "graph/native/ownership.h"

#include <dwarf.h>

enum {
	COUNTS_BYTES = 16, ///< The strong and the weak count, before the value of an Rc or an Arc.
};

enum wide_field {
	WIDE_POINTER,
	WIDE_EXTRA, ///< The length or the vtable.
	WIDE_HEADER_SIZE,
};

static void walk_slice(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t pointer = native_take(native, address + slot->fields[WIDE_POINTER]);
	const uint64_t count = native_word(native, address + slot->fields[WIDE_EXTRA]);
	const uint64_t header = slot->fields[WIDE_HEADER_SIZE], size = slot->layout->size;
	const struct graph_block *block = slot->owns ? follow_block_at(native, pointer, header) : NULL;
	if (block && count && count <= (block->size - header) / size &&
	    block->size - header - count * size < 8 + block_slack(native, block))
		follow_storage(native, slot, pointer + header, count);
	else if (count && (slot->owns || ownership_admits(native, &(struct slot){ 0 }, pointer)))
		traversal_follow(native->traversal, pointer, (struct target){ slot->step });
}

/// rustc describes each vtable as a variable, whose type names the one that implements the trait.
static struct layout *implementing_layout(struct native *native, uint64_t vtable)
{
	uint32_t row = map_get(&native->rust_vtable_rows, vtable);
	const struct loaded_module *module = row ? NULL : loaded_code_at(&native->image->code, vtable);
	if (module) {
		struct type type = { .index = type_table_index(&native->types, module) };
		if (type.index)
			type.die = dwarf_index_variable(type.index, vtable - module->bias);
		type = type_target(&native->types, type);
		Dwarf_Attribute attribute;
		struct layout *layout =
			type_exists(type) && dwarf_formref_die(
						     dwarf_attr(&type.die, DW_AT_containing_type, &attribute),
						     &type.die)
				? layout_of(native, type, FORM_POINTEE)
				: NULL;
		map_put(&native->rust_vtable_rows, vtable, row = 1 + (layout ? layout->row : 0));
	}
	return row > 1 ? native->layouts.items[row - 1] : NULL;
}

static void walk_trait_object(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t pointer = native_take(native, address + slot->fields[WIDE_POINTER]);
	if (!pointer)
		return;
	const uint64_t vtable = native_word(native, address + slot->fields[WIDE_EXTRA]);
	struct layout *layout = implementing_layout(native, vtable);
	if (!slot->fields[WIDE_HEADER_SIZE] || !layout) {
		follow_pointer(native, slot, layout, pointer);
		return;
	}
	// A vtable starts with the destructor, the size and the alignment.
	const uint64_t header = GREATER(native_word(native, vtable + 16), (uint64_t)COUNTS_BYTES);
	struct slot own = *slot;
	own.layout = layout;
	own.name = layout_name(native, layout, EXTENT_ONE);
	if (layout->size && header < INT32_MAX && follow_block_at(native, pointer, header + layout->size))
		follow_storage(native, &own, pointer + header, 1);
	else
		follow_pointer(native, slot, NULL, pointer);
}

static bool add_wide_pointer(struct builder *builder, struct type type, struct position position)
{
	struct type_table *types = builder->types;
	const char *name = type_own_name(type);
	const bool is_box = starts_with(name, "alloc::boxed::Box<"),
		   is_counted = position.flags & STEP_COUNTED;
	if (!is_box && *name != '&' && *name != '*')
		return false;
	struct member pointer = type_member(types, type, "data_ptr|pointer"),
		      extra = type_member(types, type, "length|vtable");
	if (!pointer.exists || !extra.exists)
		return false;
	struct slot slot = { walk_trait_object, .size = 16,
			     .fields = { pointer.offset, extra.offset, is_counted ? COUNTS_BYTES : 0 } };
	if (type_tag(extra.type) == DW_TAG_base_type) {
		struct type element = type_target(types, pointer.type);
		if (is_counted)
			element = type_member(types, element, "value|data").type;
		slot.layout = layout_of(builder->native, element, FORM_ELEMENT);
		slot.walk = slot.layout && slot.layout->size ? walk_slice : walk_words;
		if (slot.walk == walk_slice)
			slot.name = strstr(name, "<str")
					    ? traversal_type(builder->native->traversal, "str", false)
					    : layout_name(builder->native, slot.layout, EXTENT_ARRAY);
	}
	builder_add_slot(builder, slot, position, is_box ? STEP_OWNS : 0);
	return true;
}

static struct choice read_variant(struct builder *builder, struct type type, Dwarf_Die *variant,
				  struct position position)
{
	struct choice choice = { entry_number(variant, DW_AT_discr_value, 0),
				 !dwarf_hasattr(variant, DW_AT_discr_value) };
	DWARF_EACH_CHILD(member, variant) {
		struct type value = type_of_entry(builder->types, type, &member);
		const char *name = dwarf_diename(&member);
		if (!type_exists(value) || !name)
			continue;
		bool has_fields = false;
		DWARF_EACH_CHILD(field, &value.die)
			has_fields |= dwarf_tag(&field) == DW_TAG_member;
		if (!type_is_library(type))
			position = position_after(builder, position,
						  string_pool_format(&builder->types->texts, ".%s", name));
		choice.layout = has_fields ? builder_part(builder, value, position) : NULL;
	}
	return choice;
}

static void add_enum(struct builder *builder, struct type type, Dwarf_Die *part, struct position position)
{
	struct member tag = { 0 };
	SCOPED(array) ARRAY(struct choice) choices = { 0 };
	DWARF_EACH_CHILD(child, part) {
		if (dwarf_tag(&child) == DW_TAG_variant)
			array_add(&choices, read_variant(builder, type, &child, position));
		else if (member_offset(&child, &tag.offset))
			tag.type = type_of_entry(builder->types, type, &child);
	}
	builder_add_choice(builder, type_size(builder->types, type), tag_of_member(builder, tag),
			   choices.items, choices.count, position);
}

bool rust_add_builtin(struct builder *builder, struct type type, struct position position)
{
	DWARF_EACH_CHILD(child, &type.die) {
		if (dwarf_tag(&child) == DW_TAG_variant_part) {
			add_enum(builder, type, &child, position);
			return true;
		}
	}
	return add_wide_pointer(builder, type, position);
}

static bool add_counted(struct builder *builder, struct type type, struct position position)
{
	struct member pointer = type_member(builder->types, type, "ptr");
	position.flags = STEP_COUNTED;
	builder_add_value(builder, pointer.type, position_at(position, pointer.offset));
	return pointer.exists;
}

/// The value is dropped with the last strong reference, while weak ones keep the block.
static bool add_counted_value(struct builder *builder, struct type type, struct position position)
{
	struct member count = type_member(builder->types, type, "strong");
	struct member value = type_member(builder->types, type, "value|data");
	if (!count.exists || !value.exists)
		return false;
	builder_add_counted(builder, type, tag_of_member(builder, count), 0, value, position);
	return true;
}

static bool add_weak(struct builder *builder, struct type type, struct position position)
{
	builder_add_slot(builder,
			 (struct slot){ walk_weak, .size = (uint32_t)type_size(builder->types, type) },
			 position, 0);
	return true;
}

const struct library_type rust_wrappers[] = {
	{ "Rc|Arc", add_counted },
	{ "RcInner|RcBox|ArcInner", add_counted_value },
	{ "Weak", add_weak },
	{ 0 },
};
