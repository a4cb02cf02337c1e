/// Describes the smart pointers of libstdc++ and libc++, and their other types that hold one value.
#include "base/text.h"
#include "graph/native/follow.h"
#include "graph/native/layouts.h"
#include "graph/native/vtables.h"

#include <dwarf.h>

enum {
	MAX_ALTERNATIVES = 64
};

static uint32_t size_of(struct builder *builder, struct type type)
{
	return (uint32_t)type_size(builder->types, type);
}

static bool add_unique(struct builder *builder, struct type type, struct position position)
{
	struct member inner = type_member(builder->types, type, "_M_t|__ptr_");
	position.flags |= STEP_OWNS;
	builder_add_value(builder, inner.type, position_at(position, inner.offset));
	return inner.exists;
}

/// A pointer to the object, and one to its control block. It is the control block that owns the object.
static void walk_shared(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t object = native_take(native, address), control = native_take(native, address + 8);
	const struct graph_block *block = control ? heap_image_block(native->image, control) : NULL;
	const struct vtable *vtable = block ? vtable_of(native, control) : NULL;
	if (vtable && vtable->is_control_block && vtable->layouts[FORM_POINTEE]) {
		follow_pointer(native, slot, vtable->layouts[FORM_POINTEE], control);
		return;
	}
	// Without a description of the control block, the pointer's own type has to do.
	if (vtable && block->start == control)
		traversal_set_type(native->traversal, block, vtable->type, EVIDENCE_VTABLE);
	follow_pointer(native, slot, slot->layout, object);
	if (block && block != heap_image_block(native->image, object))
		follow_pointer(native, slot, NULL, control);
}

static bool add_shared(struct builder *builder, struct type type, struct position position)
{
	struct member object = type_member(builder->types, type, "_M_ptr|__ptr_");
	struct layout *layout =
		layout_of(builder->native, type_target(builder->types, object.type), FORM_POINTEE);
	builder_add_slot(builder, (struct slot){ walk_shared, .size = 16, .layout = layout }, position,
			 STEP_COUNTED);
	return true;
}

/// What a control block owns is destroyed with the last shared_ptr, while weak ones keep the block.
static bool add_control_block(struct builder *builder, struct type type, struct position position)
{
	struct member value = type_member(builder->types, type, "_M_storage|__storage_|_M_ptr|__data_");
	value.type = type_argument(builder->types, type, 0);
	if (!value.exists || !type_exists(value.type))
		return false;
	position.is_pointee = true;
	position.flags = type_tag(value.type) == DW_TAG_pointer_type ? STEP_OWNS : 0;
	// The count follows the vtable, in a base that often only the library describes. libc++ counts from
	// -1.
	const bool is_libcxx = starts_with(type_own_name(type), "__");
	builder_add_counted(builder, type, (struct tag){ 8, is_libcxx ? 8 : 4 }, is_libcxx ? UINT64_MAX : 0,
			    value, position);
	return true;
}

static bool add_weak(struct builder *builder, struct type type, struct position position)
{
	builder_add_slot(builder, (struct slot){ walk_weak, .size = size_of(builder, type) }, position, 0);
	return true;
}

static bool add_optional(struct builder *builder, struct type type, struct position position)
{
	struct type_table *types = builder->types;
	struct type value = type_argument(types, type, 0);
	// The flag follows the value, which may have members of the same name.
	struct member flag = type_member(types, type, "_M_engaged|__engaged_");
	if (!flag.exists || !type_exists(value) || flag.offset < type_size(types, value))
		return false;
	position.is_pointee = true;
	const struct choice choices[] = {
		{ 0 }, { .is_default = true, .layout = builder_part(builder, value, position) }
	};
	builder_add_choice(builder, flag.offset, tag_of_member(builder, flag), choices, LENGTH(choices),
			   position);
	return true;
}

static bool add_variant(struct builder *builder, struct type type, struct position position)
{
	struct member index = type_member(builder->types, type, "_M_index|__index");
	struct choice choices[MAX_ALTERNATIVES];
	unsigned count = 0;
	for (struct type value;
	     count < MAX_ALTERNATIVES && type_exists(value = type_argument(builder->types, type, count));
	     count++)
		choices[count] = (struct choice){ count, .layout = builder_part(builder, value, position) };
	if (!index.exists || !count || count == MAX_ALTERNATIVES)
		return false;
	builder_add_choice(builder, index.offset, tag_of_member(builder, index), choices, count, position);
	return true;
}

/// The type of what it holds is erased. If that is a block, its vtable or its stack may tell it. libc++ keeps
/// a small function in place instead, with a vtable, and points to that.
static void walk_erased(struct native *native, const struct slot *slot, uint64_t address)
{
	const struct vtable *vtable = vtable_of(native, address);
	const struct layout *inner = vtable ? vtable->layouts[FORM_VALUE] : NULL;
	bool is_in_place = false;
	for (uint64_t at = address; inner && at < address + slot->size; at += 8)
		is_in_place |= native_word(native, at) == address && at >= address + inner->size;
	if (!is_in_place) {
		walk_words(native, slot, address);
		return;
	}
	follow_slots(native, layout_after_step(native, inner, slot->step), address, 1);
	native_discard(native, address + inner->size, address + slot->size);
}

static bool add_erased(struct builder *builder, struct type type, struct position position)
{
	builder_add_slot(builder, (struct slot){ walk_erased, .size = size_of(builder, type) }, position,
			 STEP_OWNS);
	return true;
}

const struct library_type cxx_wrappers[] = {
	{ "unique_ptr", add_unique },
	{ "shared_ptr|__shared_ptr", add_shared },
	{ "_Sp_counted_ptr_inplace|_Sp_counted_ptr|_Sp_counted_deleter|__shared_ptr_emplace|__shared_ptr_"
	  "pointer",
	  add_control_block },
	{ "weak_ptr|__weak_ptr", add_weak },
	// An iterator does not keep its element in the container.
	{ "_Rb_tree_iterator|_Rb_tree_const_iterator|_List_iterator|_List_const_iterator|_Node_iterator|"
	  "_Node_const_iterator|_Deque_iterator|__normal_iterator|__tree_iterator|__tree_const_iterator|"
	  "__list_iterator|__list_const_iterator|__hash_iterator|__hash_const_iterator|__deque_iterator|__"
	  "wrap_iter",
	  add_weak },
	{ "optional", add_optional },
	{ "variant", add_variant },
	{ "function|move_only_function|any", add_erased },
	{ 0 },
};
