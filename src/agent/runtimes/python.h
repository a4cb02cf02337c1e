/// Declarations for the files that read CPython's frames and hook its allocators. None of them calls a
/// function that needs the GIL, or allocates.
#pragma once

#include "agent/runtimes/scripts.h"
#include "wire/python_layouts.h"

#define PYTHON_IMPORT_FILE "<frozen importlib._bootstrap>"

struct python {
	struct python_layout layout; ///< With the true offsets.
	bool is_free_threaded;
	const void *code_type;
};

extern HIDDEN struct python python;

/// A point in a code object: `offset` bytes into its bytecode. It may be out of range.
struct python_point {
	const void *code;
	intptr_t offset;
	uint64_t code_key; ///< Differs for two code objects, even if they had the same address.
};

/// False unless the memory is readable, and holds a code object.
bool python_is_code(const void *code);
/// False for NULL, for another kind of object, and for a code object that is being freed.
bool python_is_live_code(const void *code);
void python_add_string(struct script_name *name, const void *string);
/// A `script_namer` for a `struct python_point`.
bool python_name_point(const void *point, struct script_name *name);

/// Fills in `python`, but for the type of code objects. False for a version that is not known.
bool python_find_layout(struct link_map *object);
/// Whether the file holds nothing but the interpreter.
bool python_is_whole_object(const struct link_map *object);

/// `code` is the interpreter's own, whose releases of the GIL are not for libraries.
void python_waits_start(struct link_map *object, struct code_range code);

/// False if the interpreter has no way to replace its allocators.
bool python_domains_start(struct link_map *object);
/// Puts our hooks around the allocators, unless they are there. Initialising the interpreter may remove them.
void python_domains_hook(void);
/// Comes before the raw allocator frees anything, since that may be another thread's state.
void python_before_raw_free(void);
