/// The slow walk: follows every register through the unwind tables. It takes over from the compiled
/// rules when a stack has a signal frame, or a frame of hand-written assembly.
#pragma once

#include "unwind/cfi.h"
#include "unwind/window.h"

struct general_frame {
	uintptr_t pc; ///< As in `struct stack_frame`.
	uintptr_t registers[REGISTER_COUNT];
	bool is_guessed; ///< It was found through a frame pointer.
};

enum general_result {
	GENERAL_STEPPED,
	GENERAL_ROOT,
	GENERAL_LOST
};

/// Finds the caller of `*frame`. May correct the frame's own `pc`, if that is no return address.
enum general_result general_step(struct general_frame *frame, struct window *window,
				 struct general_frame *caller);
