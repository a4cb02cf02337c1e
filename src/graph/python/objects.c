/// Follows the pointers of one of CPython's objects: its items, its attributes and its members.
#include "graph/python/python.h"

void python_follow(struct python_reader *python, uint64_t address, uint32_t step)
{
	traversal_follow(python->traversal, sparse_copy_take(python->image->copy, address),
			 (struct target){ step, PYTHON_OBJECT });
}

void python_follow_buffer(struct python_reader *python, uint64_t pointer, uint32_t type)
{
	traversal_follow(python->traversal, pointer,
			 (struct target){ .type = type, .evidence = EVIDENCE_RUNTIME, .is_leaf = true });
}

static uint64_t take_field(struct python_reader *python, uint64_t object, int offset)
{
	return sparse_copy_take(python->image->copy, object + python->header_bytes + (uint64_t)offset);
}

/// It stays within the block of the first, whatever `count` says.
static void follow_items(struct python_reader *python, uint64_t first, uint64_t count, uint64_t stride)
{
	const struct graph_block *block = heap_image_block(python->image, first);
	if (!block)
		return;
	const uint64_t room = graph_block_end(block) - first;
	python->damaged_count += count > (room + stride - 1) / stride;
	const uint64_t end = first + (count > room / stride ? room : count * stride);
	for (uint64_t at = first; (at = sparse_copy_next_pointer(python->image->copy, at, end)) < end;
	     at += 8)
		if ((at - first) % stride == 0)
			python_follow(python, at, python->element_step);
}

static void visit_set(struct python_reader *python, const struct object *object)
{
	uint64_t table = take_field(python, object->address, PY_SET_TABLE);
	follow_items(python, table, python_field(python, object->address, PY_SET_MASK) + 1, 16);
	if (heap_image_block(python->image, table) != object->block)
		python_follow_buffer(python, table, python->buffer_types[KIND_SET]);
}

/// Each block is a link back, the items, and a link on.
static void visit_deque(struct python_reader *python, uint64_t deque)
{
	uint64_t left = python_field(python, deque, PY_SIZE),
		 index = python_field(python, deque, PY_DEQUE_FIRST_INDEX);
	for (uint64_t block = take_field(python, deque, PY_DEQUE_FIRST_BLOCK), next;
	     block && index <= PY_DEQUE_BLOCK_ITEMS; block = next, index = 0) {
		uint64_t count = LESSER(left, PY_DEQUE_BLOCK_ITEMS - index);
		follow_items(python, block + 8 + 8 * index, count, 8);
		left -= count;
		next = left ? sparse_copy_take(python->image->copy,
					       block + 8 * (UINT64_C(1) + PY_DEQUE_BLOCK_ITEMS))
			    : 0;
		python_follow_buffer(python, block, python->buffer_types[KIND_DEQUE]);
	}
	// The rest are the last block again, and spare ones with old items in them.
	const uint64_t end = deque + python_type_of(python, deque).built_in_bytes;
	for (uint64_t at = deque + python->header_bytes;
	     (at = sparse_copy_next_pointer(python->image->copy, at, end)) < end; at += 8) {
		const struct graph_block *block = heap_image_block(python->image, python_word(python, at));
		if (block && block->size / 8 - (PY_DEQUE_BLOCK_ITEMS + 2) < 2)
			python_follow_buffer(python, sparse_copy_take(python->image->copy, at),
					     python->buffer_types[KIND_DEQUE]);
	}
}

/// A view's data is held through its base.
static void visit_ndarray(struct python_reader *python, uint64_t array)
{
	python_follow(python, array + python->header_bytes + NUMPY_BASE,
		      traversal_step(python->traversal, 0, ".base", 0));
	if (!(python_field(python, array, NUMPY_FLAGS) & NUMPY_OWNS_DATA))
		return;
	uint64_t data = take_field(python, array, NUMPY_DATA),
		 dtype = python_field(python, array, NUMPY_DTYPE);
	const struct graph_block *block = heap_image_block(python->image, data);
	const char kind = (char)python_field(python, dtype, NUMPY_DTYPE_KIND);
	if (block && kind == 'O')
		follow_items(python, data, (graph_block_end(block) - data) / 8, 8);
	// Records may have objects among their fields.
	traversal_follow(python->traversal, data,
			 (struct target){ .type = python->buffer_types[KIND_NDARRAY],
					  .evidence = EVIDENCE_RUNTIME,
					  .is_leaf = kind != 'V' && kind != 'T' });
}

/// From 3.15, a bytearray's bytes are those of a bytes object.
static void follow_bytes(struct python_reader *python, uint64_t object, int offset, enum python_kind kind)
{
	uint64_t bytes = take_field(python, object, offset);
	const struct graph_block *block = heap_image_block(python->image, bytes);
	if (block && block->start == bytes)
		python_follow_buffer(python, bytes, python->buffer_types[kind]);
}

/// Whatever follows the built-in part of the object is not touched, unless it is all items.
static void visit_built_in(struct python_reader *python, const struct object *object,
			   const struct python_type *type)
{
	struct sparse_copy *copy = python->image->copy;
	const uint64_t address = object->address, fields = address + python->header_bytes;
	switch (type->kind) {
	case KIND_TUPLE:
		// A struct sequence has more items than it shows.
		follow_items(python, address + type->built_in_bytes, python_field(python, address, PY_SIZE),
			     8);
		break;
	case KIND_LIST:
		follow_items(python, python_field(python, address, PY_LIST_ITEMS),
			     python_field(python, address, PY_SIZE), 8);
		python_follow_buffer(python, take_field(python, address, PY_LIST_ITEMS),
				     python->buffer_types[KIND_LIST]);
		break;
	case KIND_DICT:
		python_visit_dict(python, address, object->layout == PYTHON_ATTRIBUTES);
		break;
	case KIND_SET:
		visit_set(python, object);
		break;
	case KIND_DEQUE:
		visit_deque(python, address);
		break;
	case KIND_WEAKREF:
		traversal_follow_weak(python->traversal, take_field(python, address, PY_WEAKREF_OBJECT));
		python_follow(python, fields + PY_WEAKREF_CALLBACK,
			      traversal_step(python->traversal, 0, ".__callback__", 0));
		sparse_copy_discard(copy, fields, address + type->built_in_bytes);
		break;
	case KIND_BYTEARRAY:
		follow_bytes(python, address, PY_BYTEARRAY_BYTES, KIND_BYTEARRAY);
		take_field(python, address, PY_BYTEARRAY_BYTES + 8);
		break;
	case KIND_ARRAY:
		follow_bytes(python, address, PY_ARRAY_ITEMS, KIND_ARRAY);
		break;
	case KIND_NDARRAY:
		visit_ndarray(python, address);
		break;
	case KIND_CODE: // Its instructions remember objects that they do not hold.
		sparse_copy_discard(copy, address + (type->built_in_bytes & -8),
				    graph_block_end(object->block));
		break;
	case KIND_TEXT: // The unused bits beside a string's flags may be those of an old pointer.
		if (PY_STRING_STATE + python->header_bytes < type->built_in_bytes)
			take_field(python, address, PY_STRING_STATE);
		break;
	default:
		break;
	}
}

static bool is_member(const struct python_reader *python, const struct python_type *type, uint64_t offset)
{
	for (uint32_t i = type->first_member; i < type->first_member + type->member_count; i++)
		if (python->members.items[i].offset == offset)
			return true;
	return false;
}

/// The fields of a type written in C are unknown. One that is exactly an object or a block is taken to hold
/// it.
static void follow_other_fields(struct python_reader *python, const struct object *object,
				const struct python_type *type)
{
	struct sparse_copy *copy = python->image->copy;
	uint64_t end = LESSER(object->address + type->basic_bytes, graph_block_end(object->block));
	// A short string's characters, and the old bytes after them, lie where other strings have fields.
	const uint64_t text = type->kind == KIND_TEXT ? python_inline_text(python, object->address) : 0;
	end = text ? LESSER(end, text) : end;
	for (uint64_t at = object->address + python->header_bytes;
	     (at = sparse_copy_next_pointer(copy, at, end)) < end; at += 8) {
		uint64_t pointer = python_word(python, at);
		const struct graph_block *block = heap_image_block(python->image, pointer);
		uint64_t held = block ? python_object_in(python, block) : 0;
		enum python_kind kind = held ? python_type_of(python, held).kind : KIND_OTHER;
		bool is_views_data = type->kind == KIND_NDARRAY &&
				     at == object->address + python->header_bytes + NUMPY_DATA;
		if (!block || is_views_data || kind == KIND_TYPE || kind == KIND_MODULE ||
		    is_member(python, type, at - object->address))
			continue;
		if (held == pointer)
			python_follow(python, at, 0);
		else if (!held && block->start == pointer && type->kind == KIND_TEXT)
			python_follow_buffer(python, sparse_copy_take(copy, at),
					     python->buffer_types[KIND_TEXT]);
		else if (!held && block->start == pointer && type->kind != KIND_DICT)
			traversal_follow(python->traversal, sparse_copy_take(copy, at), (struct target){ 0 });
	}
}

static void follow_members(struct python_reader *python, const struct object *object,
			   const struct python_type *type)
{
	for (uint32_t i = type->first_member; i < type->first_member + type->member_count; i++) {
		const struct python_member member = python->members.items[i];
		if (member.step && object->address + member.offset < graph_block_end(object->block))
			python_follow(python, object->address + member.offset, member.step);
	}
}

/// An object's class, a class's bases and a function's module are left to be followed later, as untyped
/// pointers. Otherwise every instance would share what its class holds.
void python_visit(struct python_reader *python, const struct object *object)
{
	const struct python_type type = python_named_type_of(python, object->address);
	if (!type.address || object->address - type.before_bytes != object->block->start) {
		// A static object, or one of another allocator, may lie inside a larger block.
		python->damaged_count += !type.address;
		return;
	}
	traversal_set_type(python->traversal, object->block, type.name, EVIDENCE_RUNTIME);
	if (type.weak_list_offset &&
	    (uint64_t)type.weak_list_offset + type.before_bytes < object->block->size)
		sparse_copy_take(python->image->copy, object->address + (uint64_t)type.weak_list_offset);
	python_visit_attributes(python, object, &type);
	if (type.kind == KIND_TYPE)
		return;
	follow_members(python, object, &type);
	visit_built_in(python, object, &type);
	follow_other_fields(python, object, &type);
	if (type.kind == KIND_TEXT && !(type.flags & PY_FLAG_HEAP_TYPE))
		sparse_copy_discard(python->image->copy, object->address, graph_block_end(object->block));
}
