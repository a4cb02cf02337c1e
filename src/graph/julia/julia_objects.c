/// Follows the pointers of Julia's objects: their fields, the elements of arrays, and the variables of tasks.
#include "graph/julia/julia_heap.h"

enum {
	/// How far a variable's fields are followed within an image. The rest counts to the runtime.
	MAX_IMAGE_DEPTH = 6,
	MAX_IMAGE_OBJECT_BYTES = 1 << 26,

	MEMORY_DATA = 8,
	MEMORY_OWNER = 16,
	ARRAY_MEMORY = 8,

	/// An Array without a Memory.
	ARRAY_LENGTH = 8,
	ARRAY_FLAGS = 16, ///< With the size of an element in the next 16 bits.
	ARRAY_OWNER = 40, ///< After the dimensions from the third on.
	ARRAY_HAS_VALUES = 1 << 12,
	ARRAY_IN_BLOCK = 2, ///< These two are in the lowest two bits.
	ARRAY_IN_OWNER = 3,

	/// A frame has the values that a running function needs, or their addresses.
	FRAME_OUTER = 8,
	FRAME_VALUES = 16,
	FRAME_HAS_ADDRESSES = 1,
	FRAME_COUNT_SHIFT = 2,
	MAX_FRAME_VALUES = 1 << 24,
	FRAMES_TO_EXCEPTIONS = 24, ///< In a Task.
	EXCEPTIONS_FIRST = 16, ///< After the number of words in use, and the capacity.

	MODULE_VALUES_END = 64, ///< A Module has more fields than its type tells.
};

/// An object whose pointers are followed.
struct walked {
	uint64_t value, end;
	uint32_t step; ///< The way to it, if it lies in an image.
	int image_depth; ///< How many objects in images lead to it from a variable, itself included.
};

static void follow_members(struct julia_heap *heap, struct walked place, struct julia_type type);

static uint64_t value_of(const struct julia_heap *heap, const struct graph_block *block)
{
	bool is_large = block->size > JULIA_LARGEST_CELL_BYTES && map_get(&heap->large_objects, block->start);
	return block->start + (uint64_t)(is_large ? JULIA_LARGE_HEADER_BYTES : 0);
}

bool julia_is_object(const struct julia_heap *heap, uint64_t value)
{
	const struct graph_block *block = object_set_find(&heap->objects, value);
	return block && value_of(heap, block) == value && !map_get(&heap->buffers, value);
}

static struct julia_elements elements_of_memory(const struct julia_heap *heap, uint64_t value,
						const struct julia_type *type)
{
	const uint64_t data = julia_word(heap, value + MEMORY_DATA);
	const uint64_t owner = data == value + MEMORY_OWNER ? 0 : julia_word(heap, value + MEMORY_OWNER);
	return (struct julia_elements){ data,
					julia_word(heap, value) * type->bytes,
					type->bytes,
					owner && owner != value ? value + MEMORY_OWNER : 0,
					type->has_boxed_elements,
					owner == value };
}

struct julia_elements julia_elements_of(const struct julia_heap *heap, uint64_t value,
					const struct julia_type *type)
{
	if (type->kind == JULIA_KIND_MEMORY)
		return elements_of_memory(heap, value, type);
	const uint64_t flags = julia_word(heap, value + ARRAY_FLAGS), rank = flags >> 2 & 511;
	const uint32_t stride = (uint16_t)(flags >> 16);
	const uint64_t owner = value + ARRAY_OWNER + 8 * (rank > 2 ? rank - 2 : 0);
	return (struct julia_elements){ julia_word(heap, value),
					julia_word(heap, value + ARRAY_LENGTH) * stride,
					stride,
					(flags & 3) == ARRAY_IN_OWNER ? owner : 0,
					flags & ARRAY_HAS_VALUES,
					(flags & 3) == ARRAY_IN_BLOCK };
}

/// `from` has the step to the value.
static void follow_value(struct julia_heap *heap, uint64_t value, struct walked from)
{
	if (object_set_find(&heap->objects, value)) {
		if (!map_get(&heap->root_tasks, value))
			traversal_follow(heap->traversal, value,
					 (struct target){ from.step, JULIA_LAYOUT_OBJECT });
		return;
	}
	heap->is_incomplete |= julia_is_in_page(heap, value);
	if (!value || !from.image_depth || from.image_depth > MAX_IMAGE_DEPTH)
		return;
	const struct julia_type *type = julia_type_of(heap, value);
	if (type && type->kind <= JULIA_KIND_MEMORY)
		follow_members(heap,
			       (struct walked){ value, value + MAX_IMAGE_OBJECT_BYTES, from.step,
						from.image_depth + 1 },
			       *type);
}

void julia_follow_variable(struct julia_heap *heap, uint64_t value)
{
	follow_value(heap, value, (struct walked){ .image_depth = 1 });
}

/// `type` is that of the struct in which `address` lies at `offset`.
static void follow_word(struct julia_heap *heap, uint64_t address, uint64_t type, uint32_t offset,
			struct walked from)
{
	enum julia_word word = julia_field_at(heap, type, offset, &from.step);
	if (word == JULIA_WORD_UNKNOWN) {
		julia_follow_values_in(heap, address, address + 8, from.step);
		return;
	}
	if (word == JULIA_WORD_BITS) {
		// Bytes may stand for a struct of C, as in an IOStream.
		const struct graph_block *block = heap_image_block(heap->image, julia_word(heap, address));
		if (!block || block->start != julia_word(heap, address))
			return;
	}
	uint64_t pointer = sparse_copy_take(heap->image->copy, address);
	if (word == JULIA_WORD_VALUE)
		follow_value(heap, pointer, from);
	else if (!object_set_find(&heap->objects, pointer))
		traversal_follow(heap->traversal, pointer, (struct target){ from.step });
}

static void follow_fields(struct julia_heap *heap, struct walked place, struct julia_type type)
{
	POINTERS_EACH(at, heap->image->copy, place.value, LESSER(place.value + type.bytes, place.end))
		follow_word(heap, at, type.address, (uint32_t)(at - place.value), place);
}

static uint32_t element_step(struct julia_heap *heap, uint32_t before)
{
	return before ? traversal_step(heap->traversal, before, "[*]", 0) : heap->element_step;
}

static void follow_elements(struct julia_heap *heap, struct walked place, struct julia_type type)
{
	struct sparse_copy *copy = heap->image->copy;
	const struct julia_elements elements = julia_elements_of(heap, place.value, &type);
	const struct graph_block *block = heap_image_block(heap->image, elements.data);
	const uint64_t room = block ? graph_block_end(block) - elements.data : MAX_IMAGE_OBJECT_BYTES;
	sparse_copy_take(copy, place.value + (type.kind == JULIA_KIND_MEMORY ? MEMORY_DATA : 0));
	if (elements.owner) {
		follow_value(heap, sparse_copy_take(copy, elements.owner), place);
		return;
	}
	struct walked element = place;
	element.step = element_step(heap, place.step);
	if (type.lacks_layout && type.kind == JULIA_KIND_MEMORY && block &&
	    object_set_has(&heap->objects, block))
		julia_follow_values_in(heap, elements.data, elements.data + room, element.step);
	POINTERS_EACH(at, copy, elements.data,
		      elements.data + (elements.stride ? LESSER(elements.bytes, room) : 0)) {
		if (elements.are_boxed)
			follow_value(heap, sparse_copy_take(copy, at), element);
		else
			follow_word(heap, at, type.element,
				    (uint32_t)((at - elements.data) % elements.stride), element);
	}
	if (!block || (block->start <= place.value && place.value < graph_block_end(block)))
		return;
	// What unsafe_wrap() has borrowed is somebody else's.
	const struct julia_type *other = object_set_has(&heap->objects, block) && !elements.owns_block
						 ? julia_type_of(heap, value_of(heap, block))
						 : NULL;
	if (elements.owns_block || (other && other->kind == JULIA_KIND_BUFFER))
		traversal_follow(
			heap->traversal, elements.data,
			(struct target){ place.step,
					 .type = julia_type_row(heap, julia_type_of(heap, place.value)),
					 .evidence = EVIDENCE_RUNTIME, .is_leaf = true });
	else if (!object_set_has(&heap->objects, block))
		traversal_follow(heap->traversal, elements.data, (struct target){ place.step });
}

void julia_follow_values_in(struct julia_heap *heap, uint64_t start, uint64_t end, uint32_t step)
{
	POINTERS_EACH(at, heap->image->copy, start, end)
		if (julia_is_object(heap, julia_word(heap, at)))
			traversal_follow(heap->traversal, sparse_copy_take(heap->image->copy, at),
					 (struct target){ step, JULIA_LAYOUT_OBJECT });
}

/// Compiled code does not tell the names of its variables.
static void follow_frames(struct julia_heap *heap, uint64_t task)
{
	const struct walked local = { .step = traversal_step(heap->traversal, 0, ".[local variables]", 0) };
	for (uint64_t frame = julia_word(heap, task + heap->task_frames); frame;
	     frame = julia_word(heap, frame + FRAME_OUTER)) {
		const uint64_t header = julia_word(heap, frame), count = header >> FRAME_COUNT_SHIFT;
		if (count >= LESSER(heap->link_budget, (uint64_t)MAX_FRAME_VALUES)) {
			heap->is_incomplete = true;
			return;
		}
		heap->link_budget -= count + 1;
		for (uint64_t i = 0; i < count; i++) {
			uint64_t value = julia_word(heap, frame + FRAME_VALUES + 8 * i);
			follow_value(heap, header & FRAME_HAS_ADDRESSES ? julia_word(heap, value) : value,
				     local);
		}
	}
}

/// The buffer has a stack of the exceptions that the task is handling, with their backtraces.
static void follow_exceptions(struct julia_heap *heap, uint64_t task)
{
	const uint64_t stack = julia_word(heap, task + heap->task_frames + FRAMES_TO_EXCEPTIONS);
	const struct graph_block *block = object_set_find(&heap->objects, stack);
	if (!block)
		return;
	const uint64_t top = stack + EXCEPTIONS_FIRST + 8 * julia_word(heap, stack);
	julia_follow_values_in(heap, stack, LESSER(top, graph_block_end(block)), 0);
	sparse_copy_discard(heap->image->copy, stack, graph_block_end(block));
	traversal_follow(heap->traversal, stack, (struct target){ .layout = JULIA_LAYOUT_OBJECT });
}

static void follow_members(struct julia_heap *heap, struct walked place, struct julia_type type)
{
	switch (type.kind) {
	case JULIA_KIND_ARRAY:
		if (heap->version->has_memory) {
			sparse_copy_take(heap->image->copy, place.value);
			follow_value(heap, sparse_copy_take(heap->image->copy, place.value + ARRAY_MEMORY),
				     place);
			break;
		}
		__attribute__((fallthrough));
	case JULIA_KIND_MEMORY:
		follow_elements(heap, place, type);
		break;
	case JULIA_KIND_SIMPLE_VECTOR:
		julia_follow_values_in(heap, place.value,
				       LESSER(place.value + 8 + 8 * julia_word(heap, place.value), place.end),
				       heap->element_step);
		break;
	case JULIA_KIND_TASK:
		follow_fields(heap, place, type);
		follow_frames(heap, place.value);
		follow_exceptions(heap, place.value);
		break;
	case JULIA_KIND_BUFFER:
		julia_follow_values_in(heap, place.value, place.end, 0);
		break;
	case JULIA_KIND_WEAK:
		break;
	default:
		follow_fields(heap, place, type);
	}
}

void julia_follow_code(struct julia_heap *heap, const struct graph_block *block)
{
	const uint64_t value = value_of(heap, block);
	const struct julia_type *type = julia_type_of(heap, value);
	const bool is_module = julia_tag(heap, value) == JULIA_MODULE;
	// The rest of its cell is stale.
	const uint64_t end = is_module || !type ? graph_block_end(block)
						: LESSER(value + type->bytes, graph_block_end(block));
	julia_follow_values_in(heap, value, is_module ? LESSER(value + MODULE_VALUES_END, end) : end, 0);
	sparse_copy_discard(heap->image->copy, end, graph_block_end(block));
	POINTERS_EACH(at, heap->image->copy, value, end) {
		uint64_t pointer = sparse_copy_take(heap->image->copy, at);
		if (!object_set_find(&heap->objects, pointer))
			traversal_follow(heap->traversal, pointer, (struct target){ 0 });
	}
}

void julia_visit(struct julia_heap *heap, const struct object *object)
{
	const struct graph_block *block = object->block;
	const uint64_t value = value_of(heap, block), end = graph_block_end(block);
	if (object->layout == JULIA_LAYOUT_TABLE || map_get(&heap->buffers, block->start)) {
		julia_follow_values_in(heap, block->start, end, 0);
		return;
	}
	struct julia_type *type = julia_type_of(heap, value);
	if (!type)
		return;
	traversal_set_type(heap->traversal, block, julia_type_row(heap, type), EVIDENCE_RUNTIME);
	if (type->lacks_layout && type->kind == JULIA_KIND_STRUCT)
		julia_follow_values_in(heap, value, end, 0);
	else if (type->kind != JULIA_KIND_CODE)
		follow_members(heap, (struct walked){ value, end }, *type);
	else if (heap->strength >= STRENGTH_INTERNALS)
		julia_follow_code(heap, block);
	else {
		array_add(&heap->postponed, value);
		return;
	}
	sparse_copy_discard(heap->image->copy, block->start, end);
}
