/// What scripts.c and short_stacks.c keep for each thread.
#pragma once

#include "agent/runtimes/scripts.h"
#include "agent/runtimes/waiting.h"

enum {
	KNOWN_FRAME_COUNT = 8192,
	MAX_MIXED_DEPTH = UINT16_MAX,
};

struct known_frame {
	uint64_t key, word;
};

/// Few of its pages are ever touched.
struct scripts {
	uint32_t sent_depth;
	uint32_t with_frames; ///< A bit for each runtime that had any when they were last hashed.
	bool knows_frames, has_noted_short_stacks;
	uint64_t waiter_hash; ///< Of the waiting thread's frames that go before this one's stack, or 0.
	struct import_state import;
	/// While the thread is inside an import at which short stacks end: the hash of the script frames
	/// outside it, and that of the native ones. Otherwise the first is 0.
	uint64_t import_script_hash, import_native_hash;
	uint64_t waiter_words[WAITING_MAX_FRAMES]; ///< Scratch space, since the program's stack may be small.
	struct known_frame known[KNOWN_FRAME_COUNT];
	struct script_walk walks[SCRIPT_RUNTIME_COUNT];
	/// By depth, up to the native stack's `unchanged_depth`: its hash without the interpreter's frames.
	uint64_t short_hashes[STACK_MAX_DEPTH + 1];
	uint64_t sent[MAX_MIXED_DEPTH]; ///< The stack that the collector heard of last.
};

/// Fills in the walk of one runtime, which may be NULL. It starts at the frame `import`, unless that is NULL.
void scripts_list(struct thread *self, struct script_walk *walk, const struct runtime *runtime,
		  union site_kind kind, const void *import);
/// Merges the walks into the native stack, and sends the result. Native frames within `hidden` are left out,
/// and with `ends_in_script` so are those that the innermost script frame has called.
void scripts_send(struct thread *self, union site_kind kind, uint32_t slot, struct code_range hidden,
		  bool ends_in_script);
