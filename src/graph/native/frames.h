/// Lists the frames of a stopped thread, and finds where a variable is in one of them.
#pragma once

#include "graph/objects/heap_image.h"
#include "symbols/unwinder.h"

struct native_frame {
	const struct loaded_module *module;
	uint64_t address; ///< Within its current instruction, as the module's file numbers it.
	uint64_t cfa; ///< The caller's stack pointer; 0 if that is unknown.
	uint32_t known_registers; ///< A bit for each.
	uint64_t registers[UNWIND_REGISTER_COUNT];
};

struct native_frames {
	struct native_frame *items;
	size_t count, capacity;
};

/// Adds the thread's frames, the outermost first.
void frames_unwind(const struct heap_image *image, const struct scan_thread *thread,
		   struct native_frames *out);

/// A variable, or a part of one that the compiler has split.
struct variable_piece {
	uint64_t offset, size; ///< Within the variable. A size of 0 is for all of it.
	bool is_in_memory;
	uint64_t value; ///< Or else its address.
};

enum {
	MAX_PIECES = 16
};

/// Gives the number of pieces that can be found. `function` is the one that has the frame.
size_t frame_locate(const struct heap_image *image, const struct native_frame *frame, Dwarf_Die *function,
		    Dwarf_Die *variable, struct variable_piece out[MAX_PIECES]);
