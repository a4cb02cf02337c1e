/// The layout of R's objects, which is the same from R 4.2 to 4.6. The tests check it against running
/// interpreters.
#pragma once

/// Offsets in an object.
enum {
	R_ATTRIBUTES = 8,
	R_NEXT = 16, ///< In one of the garbage collector's lists, as is the word after it.
	R_CAR = 32,
	R_CDR = 40,
	R_TAG = 48,
	R_NODE_BYTES = 56,

	R_SYMBOL_NAME = R_CAR,
	R_SYMBOL_VALUE = R_CDR, ///< The variable of that name in the package base.
	R_PRIMITIVE_ROW = R_CAR,
	R_CODE_INSTRUCTIONS = R_CAR,
	R_CODE_CONSTANTS = R_CDR,
	R_CLOSURE_BODY = R_CDR,
	R_CLOSURE_ENVIRONMENT = R_TAG,
	R_ENVIRONMENT_FRAME = R_CAR,
	R_ENVIRONMENT_PARENT = R_CDR,
	R_ENVIRONMENT_TABLE = R_TAG,
	R_EXTERNAL_ADDRESS = R_CAR,

	R_VECTOR_LENGTH = 32,
	R_VECTOR_DATA = 48,
	R_WEAK_KEY = R_VECTOR_DATA, ///< The value, the finalizer and the next one follow.
	R_WEAK_END = R_VECTOR_DATA + 32,
};

/// A page of small objects.
enum {
	R_PAGE_BYTES = 7960,
	R_PAGE_HEADER_BYTES = 8,
};

/// Parts of an object's first word.
enum {
	R_TYPE_MASK = 31,
	R_IS_ALTERNATIVE = 1 << 7, ///< A vector that is a node with three pointers, such as `1:n`.
	R_IS_MARKED = 1 << 24,
	R_CLASS_SHIFT = 29,
	R_UNBOXED_SHIFT = 48, ///< Not 0 in a variable whose number lies in the place of its pointer.
};

enum r_type {
	R_NULL = 0,
	R_SYMBOL = 1,
	R_PAIR = 2,
	R_CLOSURE = 3,
	R_ENVIRONMENT = 4,
	R_PROMISE = 5,
	R_CALL = 6,
	R_SPECIAL = 7,
	R_BUILTIN = 8,
	R_CHARACTERS = 9,
	R_LOGICALS = 10,
	R_INTEGERS = 13,
	R_REALS = 14,
	R_COMPLEXES = 15,
	R_STRINGS = 16,
	R_DOTS = 17,
	R_LIST = 19,
	R_EXPRESSIONS = 20,
	R_BYTE_CODE = 21,
	R_EXTERNAL = 22,
	R_WEAK = 23,
	R_RAWS = 24,
	R_S4 = 25,
	R_NEW_CHARACTERS = 73, ///< What R asks its allocator for.
};
