/// Where each version of CPython keeps what we read. A test compiles this against the real headers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// Offsets in bytes; 0 where a version has no such field.
struct python_offsets {
	uint16_t top_frame; ///< In a thread state. In 3.11 and 3.12 it leads to a record on the C stack.
	uint16_t previous, code, position, owner, bytecode_copy; ///< In a frame.
	uint16_t file, name, first_line, line_table, bytecode, bytecode_copies; ///< In a code object.
	uint16_t type; ///< In every object. The fields that follow it are below.
	uint16_t ascii_text; ///< In a string.
};

struct python_layout {
	uint8_t minor;
	/// If so, `at` tells where in `_PyRuntime` the interpreter has written each offset.
	bool is_published;
	struct python_offsets at;
	uint8_t cframe_frame, cframe_previous; ///< In the record on the C stack.
	uint8_t wide_text_gap; ///< How much further on than ASCII the text of other strings starts.
};

enum {
	// From an object's `type` field.
	PYTHON_TYPE_TO_LENGTH = 8,
	PYTHON_TYPE_TO_TYPE_NAME = 16,
	PYTHON_TYPE_TO_BYTES = 24,
	PYTHON_TYPE_TO_STRING_STATE = 24,
	PYTHON_TYPE_TO_DEALLOC = 40,

	/// In a code object, from 3.13: the pointer to what the JIT has compiled of it.
	PYTHON_LINE_TABLE_TO_EXECUTORS = 16,

	/// From 3.12, a frame with this owner or a higher one marks a call of the interpreter's loop.
	PYTHON_OWNED_BY_LOOP = 3,
	PYTHON_PUBLISHED_FREE_THREADED = 16,
};

// clang-format off
static const struct python_layout python_layouts[] = {
	//            top  prev code pos  own  copy file name line table bytes copies type ascii
	{ 9,  false, { 24,  24,  32,  104, 0,   0,   104, 112, 40,  120,  0,    0,     8,   48 },  0, 0,  24 },
	{ 10, false, { 24,  24,  32,  96,  0,   0,   104, 112, 40,  120,  0,    0,     8,   48 },  0, 0,  24 },
	{ 11, false, { 56,  48,  32,  56,  0,   0,   112, 120, 72,  136,  184,  0,     8,   48 },  8, 16, 24 },
	{ 12, false, { 56,  8,   0,   56,  70,  0,   112, 120, 68,  136,  192,  0,     8,   40 },  0, 8,  16 },
	{ 13, true,  { 184, 232, 240, 248, 264, 0,   280, 288, 312, 304,  344,  0,     360, 560 }, 0, 0,  16 },
	{ 14, true,  { 208, 256, 264, 272, 288, 304, 320, 328, 352, 344,  384,  392,   408, 640 }, 0, 0,  16 },
	{ 15, true,  { 208, 320, 328, 336, 352, 368, 384, 392, 416, 408,  448,  456,   472, 736 }, 0, 0,  16 },
};
// clang-format on
