/// Unwinds a stack that is not our own, from its registers and a way to read its memory: a sample of perf's,
/// a core file or a stopped process. It may be of another processor than ours.
#pragma once

#include "symbols/unwind_table.h"

struct unwind_registers {
	uint64_t pc; ///< The next instruction to run.
	uint64_t values[UNWIND_REGISTER_COUNT]; ///< In DWARF's numbering.
};

struct unwind_code {
	struct unwind_table
		*table; ///< NULL if there is none; the code is then taken to keep a frame pointer.
	uint64_t address; ///< As the table's file numbers it.
};

struct unwind_target {
	uint16_t machine; ///< EM_X86_64 or EM_AARCH64.
	/// Called once for each frame, innermost first, with an address within its current instruction.
	/// False if that is no code, which ends the walk.
	bool (*enter)(void *context, uint64_t address, struct unwind_code *out);
	bool (*read)(void *context, uint64_t address, uint64_t *word);
	void *context;
};

enum unwind_end {
	UNWIND_ROOT, ///< The stack is whole.
	UNWIND_UNREADABLE, ///< The tables led to memory that `read` refused.
	UNWIND_LOST,
};

/// The number of the stack pointer among the `values`.
unsigned unwind_stack_pointer(uint16_t machine);

/// Walks at most `max_frames`, and leaves the registers of the outermost frame that it reached.
enum unwind_end unwind_stack(const struct unwind_target *target, struct unwind_registers *registers,
			     size_t max_frames);
