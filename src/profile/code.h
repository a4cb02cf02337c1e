/// The profile's tables about code: modules, frames, their source locations, and the tree of call stacks.
#pragma once

#include <stdint.h>

typedef uint32_t text_id;

/// The best source of names that was found for a module.
enum module_names {
	NAMES_UNRESOLVED,
	NAMES_NONE, ///< Missing, replaced or unreadable: frames show as offsets.
	NAMES_SYMBOLS,
	NAMES_DEBUG_INFO,
};

/// The path of the module that stands for the kernel, in a recording of perf's.
#define KERNEL_MODULE_PATH "[kernel]"

/// An ELF file. One row serves every process that loaded it.
struct module {
	text_id path;
	text_id build_id; ///< In hexadecimal, as it was in memory. Empty if it has none.
	/// Identify a file without a build id. Both 0 if the collector could not open the file that ran.
	uint64_t file_bytes, modified_ns;
	uint8_t names;
	text_id names_detail; ///< Where the names came from, or why there are none and where we looked.
	/// Not stored. The file as it ran, held open by the collector, which closes it; 0 for none.
	int held_fd;
};

enum language {
	LANGUAGE_UNKNOWN,
	LANGUAGE_C,
	LANGUAGE_CXX,
	LANGUAGE_RUST,
	LANGUAGE_FORTRAN,
	LANGUAGE_GO,
	LANGUAGE_PYTHON,
	LANGUAGE_R,
	LANGUAGE_JULIA,
	LANGUAGE_OTHER,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_JAVA,
	LANGUAGE_COUNT,
};

/// A line in a function.
struct place {
	text_id function; ///< Demangled and qualified, without arguments, return type or Rust hash.
	text_id file; ///< Empty if unknown.
	uint32_t line; ///< 0 if unknown.
	uint32_t inlined_into; ///< The earlier place where this function was inlined, or 0.
	uint8_t language;
};

/// The script frame between a line that waits for a library and the stack of one of the library's threads.
/// The agent sends the same name.
#define WORKER_FRAME_NAME "[worker thread]"

/// The one frame of the blocks that a process had when `heaptally attach` came to it.
#define OLDER_FRAME_NAME "[before the attach]"

enum frame_kind {
	FRAME_NATIVE,
	FRAME_SCRIPT, ///< A runtime's own frame. It has a place from the start, and no module.
	FRAME_TRUNCATED, ///< The root of stacks that could not be followed to their start.
	FRAME_MERGED, ///< The leaf that stands for small stacks merged into their caller.
};

struct frame {
	uint32_t module; ///< 0 for code outside any file.
	/// An address within the calling instruction, as the ELF file numbers it (absolute without a module).
	uint64_t address;
	uint32_t place; ///< The innermost one, or 0 without a name.
	uint8_t kind;
};

/// A stack: its innermost frame, and the earlier node that is its caller. Row 0 is the empty stack.
/// The allocator's own entry point is no frame; see `site.entry`.
struct node {
	uint32_t parent, frame;
};
