/// The state that the files of the native reader share during one graph.
///
/// A type is turned once into a layout, which is a list of slots. A slot is a pointer or a container at an
/// offset, with the function that follows it. Visiting an object is running the slots of its layout.
#pragma once

#include "graph/native/types.h"
#include "graph/objects/precedence.h"

struct native;
struct slot;

/// `address` is that of the slot itself.
typedef void slot_walker(struct native *native, const struct slot *slot, uint64_t address);

struct slot {
	slot_walker *walk;
	uint32_t offset, size; ///< A size of 0 reaches to the end of the block.
	uint32_t step;
	uint32_t name; ///< The graph's type for the blocks of a container.
	struct layout *layout; ///< Of what it points to or contains; NULL if that is unknown.
	uint32_t fields[6]; ///< Offsets and the like, as `walk` defines them.
	bool owns;
	bool may_be_borrowed; ///< A plain pointer, in a language that has owning ones too.
};

/// How the members of an object are spelled after the path that leads to it.
enum form {
	FORM_VALUE = 0, ///< `.member`
	FORM_POINTEE = 1 << 0, ///< `->member`, in the languages that have it.
	FORM_ELEMENT = 1 << 1, ///< `[*].member`
	FORM_ENTRY = 1 << 2, ///< A pair in a map. The value has no name of its own, and the key is `.key`.
};

/// What a block is called, after the type that it starts with.
enum extent {
	EXTENT_ONE,
	EXTENT_ARRAY,
	EXTENT_MORE, ///< Something unknown follows.
	EXTENT_COUNT,
};

struct layout {
	uint32_t row; ///< In `layouts`.
	struct type type;
	enum form form;
	uint64_t size;
	bool is_polymorphic;
	uint32_t names[EXTENT_COUNT]; ///< See layout_name().
	struct layout *as_element; ///< See layout_as_element().

	// Set by layout_complete().
	bool is_complete;
	bool is_flexible; ///< It ends with an array of any length.
	bool has_links; ///< It points to its own type.
	ARRAY(struct slot) slots;
};

/// One alternative of an enum, a variant or an optional.
struct choice {
	uint64_t tag;
	bool is_default;
	struct layout *layout; ///< NULL if it has no value.
};

struct vtable {
	const char *name; ///< NULL if the address is no vtable.
	uint64_t offset; ///< Of its pointer within the whole object.
	struct layout *layouts[2]; ///< By FORM_POINTEE. NULL without debug information.
	uint32_t type;
	bool is_control_block; ///< Of a shared_ptr.
};

/// What the stack that allocated a block says of it.
struct site_type {
	bool is_known, is_array;
	struct layout *layout; ///< NULL if only a name is known.
	uint32_t name;
	uint64_t size;
};

struct deferred_pointer {
	uint64_t pointer;
	const struct slot *slot;
	struct traversal_source source;
};

struct native {
	struct traversal *traversal;
	const struct heap_image *image;
	struct type_table types;
	ARRAY(struct layout *) layouts; ///< Row 0 has no slots.
	struct map layout_rows, rows_after_steps;
	ARRAY(struct choice) choices;
	ARRAY(struct vtable) vtables;
	struct map vtable_rows, frame_rows, rust_vtable_rows;
	ARRAY(struct site_type)
	site_types; ///< Row 0 says that the caller may know, and row 1 that nobody does.
	ARRAY(uint32_t) rows_by_site;
	ARRAY(uint64_t) nodes; ///< Those of one container that are still to be followed.
	const struct object *object; ///< The one that is being visited; NULL for a variable.
	uint64_t *is_owned; ///< A bit for each block; NULL while none is.
	ARRAY(struct deferred_pointer) deferred;
	bool defers_pointers;
	uint64_t damaged_count;
	bool has_stacks; ///< The blocks come from a recording.
};

static inline uint64_t native_word(const struct native *native, uint64_t address)
{
	return heap_image_word(native->image, address);
}

/// The pointer at `address`, unless somebody has followed it already.
static inline uint64_t native_take(struct native *native, uint64_t address)
{
	return sparse_copy_take(native->image->copy, address);
}

static inline void native_discard(struct native *native, uint64_t start, uint64_t end)
{
	sparse_copy_discard(native->image->copy, start, end);
}

static inline uint64_t native_next_pointer(const struct native *native, uint64_t start, uint64_t end)
{
	return sparse_copy_next_pointer(native->image->copy, start, end);
}

/// Without a recording, sizes are those of the allocator's chunks, and may be too large by this much. glibc
/// rounds to 16 bytes, and adds another 16 where the rest of a free chunk would be too small to keep.
static inline uint64_t block_slack(const struct native *native, const struct graph_block *block)
{
	return native->has_stacks ? 0 : block->size <= 24 ? 23 : block->size < (128 << 10) ? 31 : 4095;
}

static inline bool block_has_size(const struct native *native, const struct graph_block *block, uint64_t size)
{
	return block->size >= size && block->size - size <= block_slack(native, block);
}
