/// Describes and walks the collections of Rust's standard library. Their spare room holds nothing.
#include "base/text.h"
#include "graph/native/follow.h"
#include "graph/native/layouts.h"

#include <dwarf.h>

enum vector_field {
	VECTOR_POINTER,
	VECTOR_CAPACITY,
	VECTOR_LENGTH,
	VECTOR_HEAD, ///< One more than the offset of a VecDeque's first index; 0 for a Vec.
	VECTOR_IS_TEXT,
};

static void walk_vector(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t at = address + slot->fields[VECTOR_POINTER], size = slot->layout->size;
	if (native_next_pointer(native, at, at + 8) != at)
		return;
	const uint64_t start = native_word(native, at),
		       length = native_word(native, address + slot->fields[VECTOR_LENGTH]);
	const uint64_t capacity = native_word(native, address + slot->fields[VECTOR_CAPACITY]);
	const uint64_t head =
		slot->fields[VECTOR_HEAD] ? native_word(native, address + slot->fields[VECTOR_HEAD] - 1) : 0;
	const struct graph_block *block = heap_image_block(native->image, start);
	if (!block)
		return;
	if (capacity > (graph_block_end(block) - start) / size || length > capacity || head > capacity) {
		follow_count_damaged(native);
		return;
	}
	native_take(native, at);
	const uint64_t wrapped = head + length > capacity ? head + length - capacity : 0,
		       end = head + length - wrapped;
	native_discard(native, start + wrapped * size, start + head * size);
	native_discard(native, start + (slot->fields[VECTOR_IS_TEXT] ? 0 : end * size),
		       start + capacity * size);
	struct slot own = *slot;
	if (!block_has_size(native, block, capacity * size))
		own.name = 0;
	follow_storage(native, &own, start, end);
}

static bool add_buffer(struct builder *builder, struct type type, struct position position,
		       uint32_t text_name)
{
	struct type_table *types = builder->types;
	struct member pointer = type_member(types, type, "ptr"), capacity = type_member(types, type, "cap");
	struct member length = type_member(types, type, "len"), head = type_member(types, type, "head");
	struct layout *layout = layout_of(builder->native, type_argument(types, type, 0), FORM_ELEMENT);
	if (!layout || !pointer.exists || !capacity.exists || !length.exists)
		return false;
	if (layout->size)
		builder_add_slot(
			builder,
			(struct slot){ walk_vector, .size = (uint32_t)type_size(types, type),
				       .name = text_name ? text_name
							 : layout_name(builder->native, layout, EXTENT_ARRAY),
				       .layout = layout,
				       .fields = { pointer.offset, capacity.offset, length.offset,
						   head.exists ? head.offset + 1 : 0, text_name != 0 } },
			position, STEP_OWNS);
	return true;
}

static bool add_vector(struct builder *builder, struct type type, struct position position)
{
	return add_buffer(builder, type, position, 0);
}

static bool add_string(struct builder *builder, struct type type, struct position position)
{
	return add_buffer(builder, type_member(builder->types, type, "vec").type, position,
			  native_name(builder->native, "text of ", type));
}

enum table_field {
	TABLE_CONTROL,
	TABLE_MASK,
};

/// The entries lie below the control bytes, in falling order. A byte with its top bit set marks a free one.
static void walk_table(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t at = address + slot->fields[TABLE_CONTROL], size = slot->layout->size;
	const uint64_t control = native_next_pointer(native, at, at + 8) == at ? native_word(native, at) : 0;
	const struct graph_block *block = heap_image_block(native->image, control);
	if (!block)
		return;
	const uint64_t count = native_word(native, address + slot->fields[TABLE_MASK]) + 1;
	if (!count || count & (count - 1) || count > (control - block->start) / size ||
	    count > graph_block_end(block) - control) {
		follow_count_damaged(native);
		return;
	}
	native_take(native, at);
	const uint64_t start = control - count * size;
	for (uint64_t next = start; (next = native_next_pointer(native, next, control)) < control;) {
		const uint64_t index = (control - 1 - next) / size;
		uint8_t byte;
		next = control - index * size;
		if (heap_image_read(native->image, control + index, &byte, 1) && byte & 0x80)
			native_discard(native, next - size, next);
	}
	native_discard(native, control, control + count);
	follow_storage(native, slot, start, count);
}

static bool add_table(struct builder *builder, struct type type, struct position position)
{
	struct type_table *types = builder->types;
	struct member control = type_member(types, type, "ctrl"),
		      mask = type_member(types, type, "bucket_mask");
	struct type entry = type_argument(types, type, 0);
	struct layout *layout = layout_of(builder->native, entry,
					  FORM_ELEMENT | (*type_own_name(entry) == '(' ? FORM_ENTRY : 0));
	if (!layout || !layout->size || !control.exists || !mask.exists)
		return false;
	builder_add_slot(builder,
			 (struct slot){ walk_table, .size = (uint32_t)type_size(types, type),
					.name = native_name(builder->native, "hash table of ", entry),
					.layout = layout, .fields = { control.offset, mask.offset } },
			 position, STEP_OWNS);
	return true;
}

enum {
	BTREE_CAPACITY = 11,
	BTREE_MAX_HEIGHT = 24,
};

enum btree_field {
	BTREE_ROOT,
	BTREE_HEIGHT,
	BTREE_LENGTH, ///< From here on, within a node.
	BTREE_PARENT,
};

/// An inner node is a leaf, and then the pointers to its children.
static void follow_btree_node(struct native *native, const struct slot *slot, uint64_t node, uint64_t height)
{
	const uint64_t edges = node + slot->layout->size,
		       end = edges + (height ? 8 * (BTREE_CAPACITY + 1) : 0);
	uint16_t length = BTREE_CAPACITY;
	if (!node)
		return;
	if (!follow_block_at(native, node, end - node) || height > BTREE_MAX_HEIGHT) {
		follow_count_damaged(native);
		traversal_follow(native->traversal, node, (struct target){ slot->step });
		return;
	}
	if (heap_image_read(native->image, node + slot->fields[BTREE_LENGTH], &length, 2) < 2 ||
	    length > BTREE_CAPACITY)
		length = BTREE_CAPACITY;
	native_take(native, node + slot->fields[BTREE_PARENT]);
	ARRAY_EACH(array, &layout_complete(native, slot->layout)->slots)
		if (array->walk == walk_array)
			native_discard(native, node + array->offset + length * array->layout->size,
				       node + array->offset + array->size);
	follow_storage(native, slot, node, 1);
	for (uint64_t i = 0; height && i <= length; i++)
		follow_btree_node(native, slot, native_take(native, edges + 8 * i), height - 1);
	native_discard(native, edges, end);
}

static void walk_btree(struct native *native, const struct slot *slot, uint64_t address)
{
	follow_btree_node(native, slot, native_take(native, address + slot->fields[BTREE_ROOT]),
			  native_word(native, address + slot->fields[BTREE_HEIGHT]));
}

static bool add_btree(struct builder *builder, struct type type, struct position position)
{
	struct type_table *types = builder->types;
	// The root is an Option that takes no more room than its value.
	struct member root = type_member(types, type, "root");
	struct type reference = type_argument(types, root.type, 0);
	if (type_exists(root.type) && !type_exists(reference)) {
		DWARF_EACH_CHILD(variant, &root.type.die)
			if (type_is_record((struct type){ variant }) && !type_exists(reference))
				reference =
					type_argument(types, (struct type){ variant, root.type.index }, 0);
	}
	struct member node = type_member(types, reference, "node"),
		      height = type_member(types, reference, "height");
	struct type leaf = type_target(types, type_member(types, node.type, "pointer").type);
	struct member length = type_member(types, leaf, "len"), parent = type_member(types, leaf, "parent");
	if (!height.exists || !length.exists || !parent.exists)
		return false;
	builder_add_slot(builder,
			 (struct slot){ walk_btree, .size = (uint32_t)type_size(types, type),
					.name = native_name(builder->native, "node of ", type),
					.layout = layout_of(builder->native, leaf, FORM_VALUE),
					.fields = { root.offset + node.offset, root.offset + height.offset,
						    length.offset, parent.offset } },
			 position_after(builder, position, "[*]"), STEP_OWNS);
	return true;
}

static bool add_btree_leaf(struct builder *builder, struct type type, struct position position)
{
	struct type_table *types = builder->types;
	struct member keys = type_member(types, type, "keys"), values = type_member(types, type, "vals");
	if (type_tag(keys.type) != DW_TAG_array_type || type_tag(values.type) != DW_TAG_array_type)
		return false;
	const bool is_set = !type_size(types, values.type);
	builder_add_array(
		builder, type_target(types, keys.type), type_length(keys.type),
		position_at(is_set ? position : position_after(builder, position, ".key"), keys.offset));
	builder_add_array(builder, type_target(types, values.type), type_length(values.type),
			  position_at(position, values.offset));
	return true;
}

const struct library_type rust_containers[] = {
	{ "Vec|VecDeque", add_vector }, { "String", add_string },       { "RawTable", add_table },
	{ "BTreeMap", add_btree },      { "LeafNode", add_btree_leaf }, { 0 },
};
