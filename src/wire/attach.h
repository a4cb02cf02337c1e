/// The structures through which `heaptally attach` calls an agent that it has loaded into a running
/// process.
#pragma once

#include "wire/handshake.h"
#include "wire/shared.h"

/// The name of the agent's `struct attach_post`.
#define ATTACH_POST_SYMBOL "heaptally_attach_post"

enum attach_outcome {
	ATTACH_UNANSWERED,
	ATTACH_RECORDING,
	ATTACH_BUSY, ///< A thread is still in a hook of the last recording. Try again.
	ATTACH_TAKEN, ///< Another recording is going on.
	ATTACH_UNREACHABLE, ///< The collector did not answer, or memory ran out.
};

/// A patch that is ready, but can be written only while all threads stand still, none of them inside it.
struct attach_jump {
	uint64_t address;
	uint8_t code[8], code_bytes;
	uint8_t replaced[8]; ///< What is at `address` until then, unless its library has been unloaded.
};

/// On the stack of the thread that makes the call.
struct attach_call {
	char address[ADDRESS_MAX_BYTES]; ///< The collector's.
	uint64_t outcome; ///< An `enum attach_outcome`.
	uint64_t jumps,
		jump_count; ///< Where in the process the `attach_jump`s are. They may be written already.
	int64_t state_offset; ///< From a thread's pointer to the word that leads to its state in the agent.
};

enum older_kind {
	OLDER_BLOCK,
	OLDER_PYTHON_OBJECT,
	OLDER_POOL, ///< Of Python's objects.
	OLDER_HEAP, ///< Of glibc's.
	OLDER_ALL_KNOWN, ///< No range: it says that the process has no other allocator.
};

/// What `attach` has found in the process's heap, for STEER_OLDER_BLOCKS.
struct older_range {
	uint64_t start;
	uint64_t bytes : 56, kind : 8;
};

struct attach_post {
	uint64_t version; ///< WIRE_VERSION.
	void (*attach)(struct attach_call *call);
	struct control *const *control; ///< Leads to NULL before the first recording.
	uint64_t is_preloaded;
};
