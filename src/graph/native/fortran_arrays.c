/// Describes Fortran's allocatable arrays and pointers to arrays, as gfortran lays out their descriptors.
#include "graph/native/follow.h"
#include "graph/native/layouts.h"

#include <dwarf.h>

/// A descriptor starts with the address of the elements. An allocated array fills its block.
static void walk_descriptor(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t pointer = native_take(native, address), size = slot->layout->size;
	const struct graph_block *block = follow_block_at(native, pointer, size);
	if (block && block->size % size <= block_slack(native, block))
		follow_storage(native, slot, pointer, block->size / size);
	else
		follow_pointer(native, slot, NULL, pointer);
}

bool fortran_add_array(struct builder *builder, struct type type, struct position position)
{
	if (!dwarf_hasattr(&type.die, DW_AT_data_location))
		return false;
	struct layout *layout = layout_of(builder->native, type_target(builder->types, type), FORM_ELEMENT);
	struct slot slot = { walk_words, .size = 8 };
	if (layout && layout->size)
		slot = (struct slot){ walk_descriptor, .size = 8,
				      .name = layout_name(builder->native, layout, EXTENT_ARRAY),
				      .layout = layout };
	builder_add_slot(builder, slot, position, dwarf_hasattr(&type.die, DW_AT_allocated) ? STEP_OWNS : 0);
	return true;
}
