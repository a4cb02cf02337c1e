/// The state of the reader of CPython's objects, and what its files share.
#pragma once

#include "graph/objects/reader.h"
#include "graph/python/layouts.h"
#include "wire/python_layouts.h"

enum {
	PYTHON_NAME_BYTES = 200
};

/// How a `target` is to be read.
enum python_view {
	PYTHON_OBJECT = 1,
	PYTHON_ATTRIBUTES, ///< A dict whose keys are the names of an object's attributes.
};

/// The built-in type that a type is or derives from.
enum python_kind {
	KIND_OTHER,
	KIND_TEXT, ///< Also bytes and int: no items are objects.
	KIND_TUPLE,
	KIND_LIST,
	KIND_DICT,
	KIND_SET,
	KIND_DEQUE,
	KIND_TYPE,
	KIND_MODULE,
	KIND_CODE,
	KIND_FRAME,
	KIND_WEAKREF,
	KIND_BYTEARRAY,
	KIND_ARRAY,
	KIND_NDARRAY,
};

struct python_member {
	uint32_t offset;
	uint32_t step; ///< 0 for one that leads to a function's module.
};

struct python_type {
	uint64_t address, flags, shared_keys;
	int64_t dict_offset, weak_list_offset;
	uint32_t basic_bytes, item_bytes;
	uint32_t before_bytes; ///< What precedes each of its objects in its block.
	uint32_t built_in_bytes; ///< The basic size of the type that gives it its `kind`.
	enum python_kind kind;
	uint32_t name; ///< From traversal_type(); 0 until an object of it is visited, like the next two.
	uint32_t first_member, member_count;
};

struct python_reader {
	const struct heap_image *image;
	struct traversal *traversal;
	struct python_layout layout;
	struct python_thread_offsets threads;
	bool is_free_threaded;
	uint32_t header_bytes;
	uint64_t runtime, type_type, interpreter;
	uint64_t sys_dict;

	ARRAY(struct python_type) types; ///< Row 0 is a blank.
	ARRAY(struct python_member) members;
	ARRAY(uint64_t) immortals;
	struct map type_rows, attribute_steps;
	uint32_t element_step, key_step;
	uint32_t buffer_types[KIND_NDARRAY + 1], values_type;
	uint64_t damaged_count;
};

static inline uint64_t python_word(const struct python_reader *python, uint64_t address)
{
	return heap_image_word(python->image, address);
}

/// A field at an offset of layouts.h.
static inline uint64_t python_field(const struct python_reader *python, uint64_t object, int offset)
{
	return python_word(python, object + python->header_bytes + (uint64_t)offset);
}

// types.c. A type stays where it is only until the next is asked for, so they are given by value.

/// The type of what may be an object. Its `address` is 0 if it is none.
struct python_type python_type_of(struct python_reader *python, uint64_t object);
/// The same, with its name and members.
struct python_type python_named_type_of(struct python_reader *python, uint64_t object);
/// The living object that fills a block, or 0.
uint64_t python_object_in(struct python_reader *python, const struct graph_block *block);
uint64_t python_reference_count(const struct python_reader *python, uint64_t object);
/// Where a string's characters start if they lie within its own block, and otherwise 0.
uint64_t python_inline_text(const struct python_reader *python, uint64_t string);
/// A string as UTF-8. False if it is none, or if it could not be a name: too long, or with other characters
/// than those of identifiers, dots and angle brackets.
bool python_name(struct python_reader *python, uint64_t string, char out[PYTHON_NAME_BYTES]);

// dicts.c

/// The entries of a dict, deleted ones too.
struct python_entries {
	uint64_t count;
	uint64_t first_key, key_stride, first_value, value_stride;
};

/// `values` is the address of the first value if those are kept apart from the keys, and otherwise 0.
struct python_entries python_keys_entries(const struct python_reader *python, uint64_t keys, uint64_t values);
struct python_entries python_dict_entries(const struct python_reader *python, uint64_t dict);
/// The value of a key that is a name, or 0.
uint64_t python_dict_get(struct python_reader *python, uint64_t dict, const char *name);
void python_visit_dict(struct python_reader *python, uint64_t dict, bool has_attributes);
/// Follows the attributes of an object that has a dict or what stands for one.
void python_visit_attributes(struct python_reader *python, const struct object *object,
			     const struct python_type *type);

// objects.c

/// Takes the pointer at `address`, and follows it as one to an object.
void python_follow(struct python_reader *python, uint64_t address, uint32_t step);
/// The same for a block that only holds an object's items, which have been followed already.
void python_follow_buffer(struct python_reader *python, uint64_t pointer, uint32_t type);
void python_visit(struct python_reader *python, const struct object *object);

// stale.c

/// Also sets `sys_dict` and `immortals`.
void python_discard_bookkeeping(struct python_reader *python);

// roots.c

void python_add_modules(struct python_reader *python);
/// With STRENGTH_LOCALS their variables, and otherwise the values that they are working on.
void python_add_frames(struct python_reader *python, enum strength strength);
/// Such objects are never freed, by design, and so are neither lost nor garbage.
void python_add_immortals(struct python_reader *python);
