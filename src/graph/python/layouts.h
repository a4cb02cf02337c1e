/// Where CPython keeps what is read of its objects. A test compiles this against the real headers.
#pragma once

#include <stdint.h>

/// Offsets in bytes, from the end of an object's header. They are the same in every version.
enum {
	PY_SIZE = 0, ///< Of an object with items, and the length of a string.
	PY_STRING_STATE = 16,

	PY_TYPE_NAME = 8,
	PY_TYPE_BASIC_SIZE = 16,
	PY_TYPE_ITEM_SIZE = 24,
	PY_TYPE_AS_BUFFER = 144,
	PY_TYPE_FLAGS = 152,
	PY_TYPE_WEAK_LIST_OFFSET = 192,
	PY_TYPE_MEMBERS = 224,
	PY_TYPE_BASE = 240,
	PY_TYPE_DICT = 248,
	PY_TYPE_DICT_OFFSET = 272,
	/// From a class's own `as_buffer` to the keys that the dicts of its instances share.
	PY_BUFFER_TO_SHARED_KEYS = 40,

	PY_DICT_KEYS = 16,
	PY_DICT_VALUES = 24,
	PY_LIST_ITEMS = 8,
	PY_SET_MASK = 16,
	PY_SET_TABLE = 24,
	PY_BYTEARRAY_BYTES = 16,
	PY_OLD_FRAME_VALUES = 48, ///< Before 3.11.
	PY_MODULE_DICT = 0,
	PY_WEAKREF_OBJECT = 0,
	PY_WEAKREF_CALLBACK = 8,

	// These have no public header.
	PY_ARRAY_ITEMS = 8,
	PY_DEQUE_FIRST_BLOCK = 8,
	PY_DEQUE_FIRST_INDEX = 24,
	PY_DEQUE_BLOCK_ITEMS = 64,
	NUMPY_DATA = 0,
	NUMPY_BASE = 32,
	NUMPY_DTYPE = 40,
	NUMPY_FLAGS = 48,
	NUMPY_OWNS_DATA = 4,
	NUMPY_DTYPE_KIND = 8,
};

/// Offsets from the start of other structs, and flags.
enum {
	PY_OLD_KEYS_SIZE = 8, ///< Before 3.11.
	PY_OLD_KEYS_COUNT = 32,
	PY_OLD_KEYS_INDICES = 40,
	PY_OLD_SMALL_KEYS_BYTES = 168,
	PY_SMALL_KEYS_BYTES = 120,
	PY_KEYS_LOG_INDEX_BYTES = 9,
	PY_KEYS_KIND = 10, ///< With 0, each entry starts with a hash.
	PY_KEYS_COUNT = 24,
	PY_KEYS_INDICES = 32,
	PY_VALUES_ITEMS = 8, ///< From 3.13. Before, the pointer is to the items.
	PY_VALUES_ARE_INLINE = 2, ///< They lie in the object whose attributes they are.
	PY_VALUES_ARE_VALID = 3,

	PY_MEMBER_BYTES = 40,
	PY_MEMBER_KIND = 8,
	PY_MEMBER_OFFSET = 16,
	PY_MEMBER_OBJECT = 6,
	PY_MEMBER_OBJECT_OR_ERROR = 16,

	/// Without the GIL, an object's count of references is in two parts.
	PY_LOCAL_COUNT = 12,
	PY_SHARED_COUNT = 16,
	PY_SHARED_COUNT_SHIFT = 2,

	PY_FLAG_INLINE_VALUES = 1 << 2, ///< From 3.13.
	PY_FLAG_MANAGED_WEAK_LIST = 1 << 3, ///< From 3.12.
	PY_FLAG_MANAGED_DICT = 1 << 4, ///< From 3.11.
	PY_FLAG_HEAP_TYPE = 1 << 9,
	PY_FLAG_HAS_GC = 1 << 14,
	PY_FLAG_TYPE_BIT = 31,
};

/// How to get from `_PyRuntime` to the variables of running functions. From 3.13 on, these tell where in
/// `_PyRuntime` the interpreter has written each offset.
struct python_thread_offsets {
	uint16_t first_interpreter, first_thread, next_thread;
	uint16_t frame_stack; ///< In a thread state, from 3.11: its chunk, then the top and the limit.
	uint16_t locals; ///< In a frame.
	uint16_t local_names; ///< In a code object.
};

// clang-format off
/// From 3.9 on.
static const struct python_thread_offsets python_thread_offsets[] = {
	{ 32, 8,  8,   0,   360, 72 },
	{ 32, 8,  8,   0,   352, 72 },
	{ 40, 16, 8,   296, 72,  96 },
	{ 40, 72, 8,   232, 72,  96 },
	{ 40, 72, 168, 208, 256, 328 },
	{ 40, 72, 192, 232, 280, 368 },
	{ 40, 72, 192, 256, 344, 432 },
};
// clang-format on
