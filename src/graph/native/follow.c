/// Runs the slots of layouts, and decides what a typed pointer says about the block that it points into.
#include "graph/native/follow.h"

#include "graph/native/layouts.h"
#include "graph/native/ownership.h"
#include "graph/native/sites.h"
#include "graph/native/vtables.h"

enum {
	/// A struct is often the head of a larger one, whose size may be a small multiple by chance.
	LEAST_RECORDS_IN_ARRAY = 4,
	CHECKED_ELEMENTS = 16,
	/// A block is not called after a head that is a smaller part of it than one in so many.
	LEAST_HEAD_SHARE = 16,
};

void follow_slots(struct native *native, struct layout *layout, uint64_t address, uint64_t count)
{
	if (!layout_complete(native, layout)->slots.count)
		return;
	const uint64_t start = address, end = address + count * layout->size;
	for (; count == 1 || address < end; address += layout->size) {
		if (count > 1) {
			uint64_t next = native_next_pointer(native, address, end);
			if (next == end)
				return;
			if (next - address >= layout->size)
				address = next - (next - start) % layout->size;
		}
		ARRAY_EACH(slot, &layout->slots)
			slot->walk(native, slot, address + slot->offset);
		if (count == 1)
			return;
	}
}

const struct graph_block *follow_block_at(const struct native *native, uint64_t address, uint64_t size)
{
	const struct graph_block *block = heap_image_block(native->image, address);
	return block && block->start == address && block->size >= size ? block : NULL;
}

void follow_count_damaged(struct native *native)
{
	// A variable may not have been initialised yet.
	native->damaged_count += native->object != NULL;
}

void follow_storage(struct native *native, const struct slot *slot, uint64_t address, uint64_t count)
{
	const struct graph_block *block = heap_image_block(native->image, address);
	if (!block)
		return;
	// An allocator of the program's own may have cut the storage from a larger block.
	const uint64_t bytes = count * slot->layout->size;
	const bool is_whole = slot->name;
	ownership_note(native, slot, is_whole ? block : NULL);
	traversal_follow(
		native->traversal, address,
		(struct target){ slot->step, slot->layout->row, (uint32_t)LESSER(count, UINT32_MAX),
				 is_whole ? 0
					  : (uint32_t)GREATER(LESSER(bytes, (uint64_t)block->size / 2), 1u),
				 slot->name, EVIDENCE_DEBUG_INFO });
}

static bool has_heap_pointer(const struct native *native, uint64_t start, uint64_t end)
{
	for (int i = 0; i < CHECKED_ELEMENTS && (start = native_next_pointer(native, start, end)) < end;
	     i++, start += 8)
		if (heap_image_block(native->image, native_word(native, start)))
			return true;
	return false;
}

/// Whether an object has pointers where the layout has them, and only there.
static bool fits_layout(const struct native *native, const struct layout *layout, uint64_t address)
{
	uint64_t checked = address;
	ARRAY_EACH(slot, &layout->slots) {
		const uint64_t at = address + slot->offset;
		const uint64_t word = slot->walk == walk_pointer ? native_word(native, at) : 0;
		const struct proc_area *area =
			word ? stopped_process_area(native->image->stopped, word - 1) : NULL;
		if ((word && (!area || area->start > word)) ||
		    (at > checked && has_heap_pointer(native, checked, at)))
			return false;
		checked = GREATER(checked, at + slot->size);
	}
	return checked >= address + layout->size ||
	       !has_heap_pointer(native, checked, address + layout->size);
}

static bool is_array(const struct native *native, const struct layout *layout,
		     const struct graph_block *block)
{
	const uint64_t count = block->size / layout->size;
	if (block->size % layout->size > block_slack(native, block))
		return false;
	if (!layout->slots.count && has_heap_pointer(native, block->start, graph_block_end(block)))
		return false;
	if (!type_is_record(layout->type))
		return true;
	if (count < (layout->has_links ? 4u : 1u) * LEAST_RECORDS_IN_ARRAY)
		return false;
	for (uint64_t i = 1; i < LESSER(count, (uint64_t)CHECKED_ELEMENTS); i++)
		if (!fits_layout(native, layout, block->start + i * layout->size))
			return false;
	return true;
}

static struct target array_target(struct native *native, struct layout *layout, uint64_t count)
{
	return (struct target){ .layout = layout_as_element(native, layout)->row,
				.count = (uint32_t)LESSER(count, UINT32_MAX),
				.type = layout_name(native, layout, EXTENT_ARRAY) };
}

/// An object that shares its block with others, or with something unknown.
static struct target part_target(const struct layout *layout, const struct graph_block *block)
{
	if (!layout->slots.count)
		return (struct target){ 0 };
	return (struct target){ .layout = layout->row,
				.count = 1,
				.bytes = (uint32_t)GREATER(LESSER(layout->size, (uint64_t)block->size / 2),
							   1u) };
}

/// What a pointer says about a block in which there is room for its type.
static struct target static_target(struct native *native, struct layout *layout,
				   const struct graph_block *block, uint64_t pointer)
{
	const uint64_t offset = pointer - block->start;
	layout_complete(native, layout);
	if (offset) {
		// new[] puts the count before the elements, if they have a destructor.
		uint64_t count = offset == 8 || offset == 16 ? native_word(native, pointer - 8) : 0;
		return count && count <= block->size / layout->size &&
				       block_has_size(native, block, offset + count * layout->size)
			       ? array_target(native, layout, count)
			       : part_target(layout, block);
	}
	const bool is_record = type_is_record(layout->type);
	if (layout->is_flexible ||
	    (is_record ? block_has_size(native, block, layout->size) : block->size == layout->size))
		return (struct target){ .layout = layout->row,
					.count = 1,
					.type = layout_name(native, layout, EXTENT_ONE) };
	if (is_array(native, layout, block)) {
		struct target target = array_target(native, layout, block->size / layout->size);
		// A pointer to bytes is often one to something else, which another pointer may tell.
		if (layout->size == 1)
			target.layout = 0;
		return target;
	}
	struct target target = part_target(layout, block);
	if (is_record && layout->size >= (uint64_t)block->size / LEAST_HEAD_SHARE)
		traversal_set_type(native->traversal, block, layout_name(native, layout, EXTENT_MORE),
				   EVIDENCE_DEBUG_INFO);
	return target;
}

/// False unless the object has a vtable whose class is described and fits into the block.
static bool dynamic_target(struct native *native, const struct layout *declared,
			   const struct graph_block *block, uint64_t *pointer, struct target *out)
{
	const struct vtable *vtable = vtable_of(native, *pointer);
	struct layout *layout = vtable ? vtable->layouts[declared->form & FORM_POINTEE] : NULL;
	if (!layout || vtable->offset > *pointer - block->start ||
	    layout->size > graph_block_end(block) - (*pointer - vtable->offset))
		return false;
	*pointer -= vtable->offset;
	if (*pointer == block->start && block_has_size(native, block, layout->size))
		*out = (struct target){ 0, layout->row, 1, 0, vtable->type, EVIDENCE_VTABLE };
	else if (*pointer != block->start && vtable_of(native, block->start) &&
		 block->size < 4 * layout->size)
		*out = (struct target){ 0 };
	else
		*out = static_target(native, layout, block, *pointer);
	return true;
}

/// Whether the block tells what it is by itself, which is better evidence than a pointer that may be stale.
static bool identifies_itself(struct native *native, const struct slot *slot, const struct layout *layout,
			      const struct graph_block *block, uint64_t pointer)
{
	if (traversal_is_identified_earlier(native->traversal, pointer, block))
		return true;
	if (slot->owns && pointer == block->start && block_has_size(native, block, layout->size))
		return false;
	const struct vtable *vtable = vtable_of(native, block->start);
	if (vtable && vtable->layouts[0] && block_has_size(native, block, vtable->layouts[0]->size) &&
	    (vtable->layouts[0]->size > layout->size || !fits_layout(native, layout, pointer) ||
	     !layout->slots.count))
		return true;
	const struct site_type *site = site_type_of(native, block);
	return site && site->size > 1;
}

void follow_pointer(struct native *native, const struct slot *slot, struct layout *layout, uint64_t pointer)
{
	const struct graph_block *block = pointer ? heap_image_block(native->image, pointer) : NULL;
	if (!block)
		return;
	ownership_note(native, slot, pointer == block->start ? block : NULL);
	struct target target = { 0 };
	if (layout && !(layout->is_polymorphic && dynamic_target(native, layout, block, &pointer, &target)) &&
	    layout->size && layout->size <= graph_block_end(block) - pointer &&
	    !identifies_itself(native, slot, layout_complete(native, layout), block, pointer)) {
		const struct vtable *vtable = layout->is_polymorphic ? vtable_of(native, pointer) : NULL;
		if (vtable && pointer == block->start && !vtable->offset)
			target = (struct target){ 0, layout->row, 1, 0, vtable->type, EVIDENCE_VTABLE };
		else if (!layout->is_polymorphic ||
			 loaded_code_at(&native->image->code, native_word(native, pointer)))
			target = static_target(native, layout, block, pointer);
	}
	target.step = slot->step;
	target.evidence = target.evidence ? target.evidence : EVIDENCE_DEBUG_INFO;
	traversal_follow(native->traversal, pointer, target);
}

void walk_pointer(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t pointer = native_take(native, address);
	if (slot->owns || ownership_admits(native, slot, pointer))
		follow_pointer(native, slot, slot->layout, pointer);
}

void walk_words(struct native *native, const struct slot *slot, uint64_t address)
{
	for (const uint64_t end = address + slot->size;
	     (address = native_next_pointer(native, address, end)) < end; address += 8)
		traversal_follow(native->traversal, native_take(native, address),
				 (struct target){ slot->step });
}

void walk_weak(struct native *native, const struct slot *slot, uint64_t address)
{
	for (const uint64_t end = address + slot->size;
	     (address = native_next_pointer(native, address, end)) < end; address += 8)
		traversal_follow_weak(native->traversal, native_take(native, address));
}

void walk_array(struct native *native, const struct slot *slot, uint64_t address)
{
	const struct object *object = native->object;
	uint64_t size = slot->size;
	if (!size && object && object->address == object->block->start &&
	    address < graph_block_end(object->block))
		size = graph_block_end(object->block) - address;
	follow_slots(native, slot->layout, address, size / slot->layout->size);
}

void walk_choice(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint32_t tag_size = slot->fields[CHOICE_TAG_SIZE];
	const uint64_t mask = tag_size < 8 ? (UINT64_C(1) << 8 * tag_size) - 1 : UINT64_MAX;
	uint64_t tag = 0;
	if (native_next_pointer(native, address, address + slot->size) == address + slot->size)
		return;
	// Only the words near pointers have been copied.
	if (heap_image_read(native->image, address + slot->fields[CHOICE_TAG_OFFSET], &tag, tag_size) <
	    tag_size) {
		walk_words(native, slot, address);
		return;
	}
	struct layout *chosen = NULL;
	for (uint32_t i = 0; i < slot->fields[CHOICE_COUNT]; i++) {
		const struct choice *choice = &native->choices.items[slot->fields[CHOICE_FIRST] + i];
		if (choice->is_default || (choice->tag & mask) == tag)
			chosen = choice->layout;
		if (!choice->is_default && (choice->tag & mask) == tag)
			break;
	}
	if (chosen)
		follow_slots(native, chosen, address, 1);
	native_discard(native, address + (chosen ? chosen->size : 0), address + slot->size);
}
