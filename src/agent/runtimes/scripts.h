/// Merges the frames of interpreted languages, such as Python, into the native call stack.
///
/// A known site costs one pass over the script frames, for their hash. Only for a new one are they named,
/// and placed among the native frames by their anchors, which are addresses on the native stack.
#pragma once

#include "agent/runtimes/runtimes.h"

enum {
	/// Of each runtime, only so many innermost frames are read. The stack is then marked as truncated.
	SCRIPT_MAX_DEPTH = 2048,
};

/// The anchor of a frame that goes right after the one that called it.
#define ANCHOR_UNKNOWN UINTPTR_MAX

struct script_frame {
	uint64_t word; ///< 0 for a frame that is not shown.
	/// An address within the native frame that runs this one.
	uintptr_t anchor;
};

/// One runtime's frames, innermost first.
struct script_walk {
	struct thread *thread;
	const struct runtime *runtime;
	union site_kind kind;
	/// The frame at which a short stack ends, until the runtime has passed over those inside it.
	/// Otherwise NULL.
	const void *import;
	const void *last_frame; ///< For the runtime's own use.
	uint32_t count;
	bool is_truncated;
	struct script_frame frames[SCRIPT_MAX_DEPTH];
};

/// A frame's description, in the making. Text that does not fit is cut.
struct script_name {
	char *at, *end;
	uint32_t line;
};

void script_name_add(struct script_name *name, const char *text, size_t max_bytes);
/// Adds one character as UTF-8.
void script_name_add_character(struct script_name *name, uint32_t character);
/// Ends the function's name. The text that follows is its file's.
void script_name_start_file(struct script_name *name);

/// False for a frame that is not to be shown.
typedef bool script_namer(const void *frame, struct script_name *name);

/// `key` is a hash of all that `namer` will find; it is called only if the key is new. False when full.
bool script_walk_add(struct script_walk *walk, uint64_t key, uintptr_t anchor, script_namer *namer,
		     const void *frame);

/// The thread is about to wait for a library, which `runtime` has called; see waiting.h. It ends with
/// waiting_end().
void scripts_begin_wait(struct thread *self, const struct runtime *runtime, union site_kind kind);
