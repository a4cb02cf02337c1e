/// Evaluates the DWARF expressions that unwind tables use.
#pragma once

#include "unwind/arch.h"
#include "unwind/bytes.h"
#include "unwind/window.h"

enum {
	OP_DEREF = 0x06,
	OP_BREG0 = 0x70
};

/// Starts with `*value` on the stack, and leaves the result there.
bool expression_evaluate(struct bytes code, const uintptr_t registers[REGISTER_COUNT], struct window *window,
			 uintptr_t *value);
