/// Finds the language runtimes in a process. Until one is found, no hook pays for any of this.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/sites.h"
#include "wire/runtimes.h"

struct script_walk;

struct code_range {
	uintptr_t start, bytes;
};

static inline bool code_range_has(struct code_range range, uintptr_t address)
{
	return address - range.start < range.bytes;
}

/// A script frame outside which the native frames cannot change, so that they need no checking.
struct script_root {
	uint32_t number; ///< Different for each, and never 0.
	uintptr_t anchor; ///< An address within the native frame that runs it.
};

struct hashed_frames {
	uint64_t hash; ///< Changes whenever the thread's script frames do; 0 if it has none.
	const struct script_root *root; ///< NULL unless there is one among them.
};

/// What a thread's latest short stack was found to have. A zeroed one has no import.
struct import_state {
	const void *frame; ///< That of the import at which the stack ends, or NULL.
	uint64_t hash; ///< Of the stack that ends there.
	/// The innermost import within that one, if there is any, and where that was in its code.
	const void *inner_frame;
	uint64_t inner_point;
	uint32_t reuse_count; ///< Of the stacks since the last one that was searched to its end.
};

/// One row of RUNTIMES in wire/runtimes.h. Its functions are called inside the thread's guard.
struct runtime {
	enum runtime_part part;
	const char *marker; ///< A symbol that only the object with this runtime defines.
	enum blind_spot if_unknown;
	/// For an object that has been relocated. False if the runtime is of no kind that we can read.
	bool (*start)(struct link_map *object);

	// The rest may be NULL.
	/// `pc` called the hook.
	struct hashed_frames (*hash_frames)(union site_kind kind, uintptr_t pc);
	/// For short_stacks.h: brings `import` up to date. While that has no frame, the result depends on
	/// nothing but what `hash_frames` covers.
	void (*find_import)(union site_kind kind, uintptr_t pc, struct import_state *import);
	const struct code_range *interpreter; ///< The native code that short stacks leave out.
	/// Gives each frame to script_walk_add(), innermost first. The native stack has just been walked.
	void (*list_frames)(struct script_walk *walk);
	/// For the only thread of a forked child.
	void (*after_fork)(void);
	/// For a second library of the same runtime. It has no frames, and no companion of its own.
	const struct runtime *companion;
};

#define X(NAME, name, ...) extern HIDDEN const struct runtime name##_runtime;
RUNTIMES(X)
#undef X

/// The running ones that have frames of their own. Any entry may be NULL.
extern HIDDEN const struct runtime *_Atomic script_runtimes[SCRIPT_RUNTIME_COUNT];

/// Looks at every loaded object. For the agent's constructor, when all have been relocated.
void runtimes_start(void);
void runtimes_after_fork(void);

/// Stops reading the frames of a runtime whose structures make no sense, and says so.
void runtime_give_up(const struct runtime *runtime);
/// The address that the code of `object` uses for one of its own symbols, or NULL.
void *runtime_symbol(struct link_map *object, const char *name);

/// Whether any of these `enum runtime_part`s is.
static inline bool runtime_is_wanted(uint32_t parts)
{
	return ~agent.settings.runtimes_off & parts;
}

/// A field of one of the runtime's structures.
#define FIELD_AT(type, base, offset) (*(type *)((uintptr_t)(base) + (offset)))
