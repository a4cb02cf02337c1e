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
	/// The only runtime with frames, if there is just one, and the same if it can shorten stacks. Or
	/// NULL.
	const struct runtime *sole_runtime, *short_runtime;
	/// The frames as they were last hashed, and a bit for each runtime that had any.
	struct hashed_frames frames;
	uint32_t with_frames;
	uint32_t sent_depth;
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

/// The form under which the native stack is predicted.
static INLINE uint32_t scripts_stack_form(const struct script_root *root, bool is_short)
{
	return (root ? root->number << 1 : 0) | is_short;
}

/// After a walk of the native stack, which gave that hash.
static INLINE void scripts_update_predictor(struct thread *self, bool is_short, uint64_t hash, bool recurs)
{
	const struct script_root *root = self->scripts->frames.root;
	uintptr_t end = root ? root->anchor : UINTPTR_MAX;
	predictor_update(&self->predictor, &self->stack, scripts_stack_form(root, is_short), hash,
			 recurs ? end : 0);
}

/// Fills in the walk of one runtime, which may be NULL. It starts at the frame `import`, unless that is NULL.
void scripts_list(struct thread *self, struct script_walk *walk, const struct runtime *runtime,
		  union site_kind kind, const void *import);
/// Merges the walks into the native stack, and sends the result. Native frames within `hidden` are left out,
/// and with `ends_in_script` so are those that the innermost script frame has called.
void scripts_send(struct thread *self, union site_kind kind, uint32_t slot, struct code_range hidden,
		  bool ends_in_script);
