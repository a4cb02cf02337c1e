/// The layout of Julia's objects, and the state that the files of their reader share. A value is the address
/// of an object's first field. The word before it is its header.
#pragma once

#include "graph/managed/object_set.h"

/// A header has the address of the object's type, or for a few types one of these.
enum julia_tag {
	JULIA_DATA_TYPE = 2 << 4,
	JULIA_UNION_ALL = 3 << 4,
	JULIA_UNION = 4 << 4,
	JULIA_TYPE_VARIABLE = 6 << 4,
	JULIA_SYMBOL = 7 << 4,
	JULIA_MODULE = 8 << 4,
	JULIA_SIMPLE_VECTOR = 9 << 4,
	JULIA_TASK = 11 << 4,
	JULIA_SMALL_TAG_END = 64 << 4,
	JULIA_HEADER_FLAGS = 15,
};

/// Offsets in values.
enum {
	JULIA_TYPE_NAME =
		0, ///< Of a DataType. It leads to a TypeName, which starts with a symbol and a module.
	JULIA_TYPE_PARAMETERS = 16,
	JULIA_TYPE_FIELD_TYPES = 24,
	JULIA_TYPE_LAYOUT = 40,
	JULIA_MODULE_PARENT = 8,
	JULIA_MODULE_BINDINGS = 16,

	JULIA_LARGE_HEADER_BYTES = 64, ///< From the block of a large object to its value.
	JULIA_LARGEST_CELL_BYTES = 2032,
	JULIA_PAGE_BYTES = 16384,
	JULIA_NAME_BYTES = 128,
	/// The part of a thread's state that has its pools, pages, tasks and finalizers.
	JULIA_THREAD_BYTES = 4352,
};

/// What differs between versions.
struct julia_version {
	const char *suffix; ///< Of the library's file.
	uint8_t field_names; ///< In a TypeName.
	uint8_t binding_value, binding_name; ///< The latter leads to a GlobalRef.
	uint8_t binding_partitions; ///< 0 if constants are kept like variables.
	uint8_t finalizers_after_handle; ///< In a thread's state.
	bool has_memory; ///< An Array keeps its elements in a Memory.
};

enum julia_kind {
	JULIA_KIND_STRUCT,
	JULIA_KIND_ARRAY,
	JULIA_KIND_MEMORY,
	JULIA_KIND_SIMPLE_VECTOR,
	JULIA_KIND_TASK,
	JULIA_KIND_WEAK,
	JULIA_KIND_CODE, ///< A module, type or method. All these lead to one another.
	JULIA_KIND_BUFFER, ///< Bytes of the runtime's, without a type.
};

struct julia_type {
	uint64_t address; ///< Of the DataType.
	uint64_t element; ///< The type of an Array's or a Memory's elements.
	uint32_t bytes; ///< Of its fields, or for a Memory of an element.
	uint32_t row; ///< In the graph; 0 until it is needed.
	uint8_t kind;
	bool lacks_layout; ///< It lay too far from any pointer to be copied.
	bool has_boxed_elements; ///< For a Memory.
};

/// What a word of a struct is.
enum julia_word {
	JULIA_WORD_BITS,
	JULIA_WORD_VALUE,
	JULIA_WORD_NATIVE, ///< A Ptr.
	JULIA_WORD_UNKNOWN,
};

enum julia_layout {
	JULIA_LAYOUT_OBJECT = 1,
	JULIA_LAYOUT_TABLE, ///< A native block that may hold values.
};

struct julia_values {
	uint64_t *items;
	size_t count, capacity;
};

struct julia_heap {
	const struct heap_image *image;
	struct traversal *traversal;
	const struct loaded_module *library;
	const struct julia_version *version;
	uint64_t small_types; ///< The address of the table for the tags.
	uint64_t core_module, base_module, main_module;
	uint32_t task_frames; ///< The offset of a Task's list of frames.
	struct julia_values threads;

	/// With the blocks that have the elements of arrays.
	struct object_set objects;
	struct map large_objects, buffers; ///< By the start of the block.
	ARRAY(struct julia_type) types;
	struct map type_rows; ///< By tag, one more than the row.
	struct map fields;
	struct map root_tasks; ///< Those that threads run or started with. Nothing else holds them.
	struct julia_values modules;
	struct julia_values postponed; ///< Objects of JULIA_KIND_CODE that variables have led to.
	enum strength strength;
	uint32_t element_step;
	uint64_t link_budget; ///< Ends the walks that a corrupt heap has made too long.
	/// A value led to no object, as while a collection has the pages off their lists, or a list is
	/// broken.
	bool is_incomplete;
};

static inline uint64_t julia_word(const struct julia_heap *heap, uint64_t address)
{
	return heap_image_word(heap->image, address);
}

static inline uint64_t julia_tag(const struct julia_heap *heap, uint64_t value)
{
	return julia_word(heap, value - 8) & ~(uint64_t)JULIA_HEADER_FLAGS;
}

/// 0 if there is no such symbol.
static inline uint64_t julia_variable(const struct julia_heap *heap, const char *name)
{
	uint64_t address = loaded_code_symbol(&heap->image->code, name);
	return address ? julia_word(heap, address) : 0;
}

/// julia_types.c: NULL if the value's header is none. Valid until the next call.
struct julia_type *julia_type_of(struct julia_heap *heap, uint64_t value);
/// The type's number in the graph.
uint32_t julia_type_row(struct julia_heap *heap, struct julia_type *type);
/// An element of a SimpleVector, or 0.
uint64_t julia_element(const struct julia_heap *heap, uint64_t vector, uint64_t index);
bool julia_symbol_name(const struct julia_heap *heap, uint64_t symbol, char out[JULIA_NAME_BYTES]);
/// Adds a module's name and a dot, after those of the modules around it. Main has none.
void julia_spell_module(const struct julia_heap *heap, uint64_t module, struct buffer *out);
/// Tells what lies at an offset in a struct of the DataType `type`, and adds its fields to `*step`.
enum julia_word julia_field_at(struct julia_heap *heap, uint64_t type, uint32_t offset, uint32_t *step);

/// julia_pages.c: adds the objects in the pools, and finds the large ones and the blocks of arrays.
void julia_list_objects(struct julia_heap *heap, struct graph_blocks *out);
/// Whether the address lies in a page of the pools, even in one that is not listed.
bool julia_is_in_page(const struct julia_heap *heap, uint64_t address);

/// julia_objects.c: where the elements of an Array or a Memory are.
struct julia_elements {
	uint64_t data, bytes;
	uint32_t stride;
	uint64_t owner; ///< The address of the pointer to the object that has them, or 0.
	bool are_boxed;
	bool owns_block; ///< They are a block of malloc's that is freed with the object.
};

struct julia_elements julia_elements_of(const struct julia_heap *heap, uint64_t value,
					const struct julia_type *type);
/// Whether it is the value of an object on the heap. Those in images are not.
bool julia_is_object(const struct julia_heap *heap, uint64_t value);
/// Follows a variable's value. One that lies in an image is no block, so its fields are followed in its
/// place.
void julia_follow_variable(struct julia_heap *heap, uint64_t value);
/// Takes and follows the values in a range that has other words too.
void julia_follow_values_in(struct julia_heap *heap, uint64_t start, uint64_t end, uint32_t step);
/// Follows the pointers of an object of JULIA_KIND_CODE.
void julia_follow_code(struct julia_heap *heap, const struct graph_block *block);
void julia_visit(struct julia_heap *heap, const struct object *object);

/// julia_roots.c
void julia_add_roots(struct julia_heap *heap);
