/// Knows the frame in which the `python` command runs its script or module. That frame is the outermost of
/// the main thread, so the native frames outside it cannot change until it ends. The interpreter then
/// allocates without any frame, before it could run the same code again.
#pragma once

#include "agent/runtimes/python.h"

/// Only the main thread sets it, and no other thread has that frame.
struct python_root {
	const void *_Atomic frame, *_Atomic code;
	struct script_root script;
};

extern HIDDEN struct python_root python_root;

/// When the interpreter is found. A program that embeds it gets no root, since it may run one code object
/// from several places.
void python_root_start(bool is_python_command);
/// `frame`, which runs `code`, is the thread's outermost, and the walk has just listed it.
void python_root_consider(const struct script_walk *walk, const void *frame, const void *code);
/// For each allocation of a thread that has no frames.
void python_root_note_no_frames(void);
