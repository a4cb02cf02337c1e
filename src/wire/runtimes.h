/// The table of language runtimes, and the records about their frames, object pools and generated code.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// A new runtime is a row here, and a file in agent/runtimes that defines `struct runtime name_runtime`.
/// The columns are NAME; `name`, as --runtimes takes it; the `enum language` of its frames; whether it has
/// frames that are not native; whether it must be followed from its start, which rules out `attach`; and the
/// note for a version that cannot be read, where %s is the process.
// clang-format off
#define RUNTIMES(X) \
	X(PYTHON, python, LANGUAGE_PYTHON, true, false, "The Python in %s is not CPython 3.9 to 3.15 as we know it. " \
	  "Its functions are in no stack, and its small objects may be missing.") \
	X(R, r, LANGUAGE_R, true, true, "The R in %s is not R 4.2 to 4.6 as we know it. Its functions are in no stack.") \
	X(JULIA, julia, LANGUAGE_JULIA, true, true, "The Julia in %s is not Julia 1.10 or later as we know it. " \
	  "Its pooled objects were not recorded.") \
	/* The end of the table. */

#define RUNTIME_INDEX(NAME, ...) RUNTIME_INDEX_##NAME,
#define RUNTIME_BIT(NAME, ...) RUNTIME_##NAME = 1 << RUNTIME_INDEX_##NAME,
// NOLINTBEGIN(bugprone-macro-parentheses)
#define RUNTIME_COUNT_SCRIPTED(NAME, name, language, has_frames, ...) + has_frames
#define RUNTIME_BIT_IF_EARLY(NAME, name, language, has_frames, starts_early, note) | starts_early << RUNTIME_INDEX_##NAME
// NOLINTEND(bugprone-macro-parentheses)

enum {
	RUNTIMES(RUNTIME_INDEX)
	RUNTIME_COUNT,
	SCRIPT_RUNTIME_COUNT = 0 RUNTIMES(RUNTIME_COUNT_SCRIPTED),
};

/// What can be switched off in `wire_settings.runtimes_off`.
enum runtime_part {
	RUNTIMES(RUNTIME_BIT)
	RUNTIMES_STARTING_EARLY = 0 RUNTIMES(RUNTIME_BIT_IF_EARLY),
	// clang-format on
	RUNTIME_JIT = 1 << RUNTIME_COUNT,
	RUNTIME_ALL = 2 * RUNTIME_JIT - 1,
	/// In the order in which CPython numbers its allocators' domains.
	PYTHON_RAW = RUNTIME_JIT << 1,
	PYTHON_MEM = RUNTIME_JIT << 2,
	PYTHON_OBJECT = RUNTIME_JIT << 3,
	PYTHON_ALL_DOMAINS = PYTHON_RAW | PYTHON_MEM | PYTHON_OBJECT,
	PYTHON_SHORT_STACKS = RUNTIME_JIT << 4, ///< See agent/runtimes/short_stacks.h.
};

/// Marks a word of a RECORD_SITE that is no address, but stands for a RECORD_SCRIPT_FRAME.
#define FRAME_WORD_SCRIPT (UINT64_C(1) << 63)

enum {
	SCRIPT_NAME_MAX_BYTES = 512,
	SCRIPT_FILE_MAX_BYTES = 2048,
};

/// Comes before the first site with that word. The word is a hash of the rest, so all processes agree.
struct script_frame_record {
	uint64_t word;
	uint32_t line;
	uint32_t runtime; ///< Its bit of `enum runtime_part`.
	char text[]; ///< The function, a NUL, and the file.
};

/// A collected heap has too many objects, and no call that frees one. So they are always sampled, at these
/// mean distances, whatever the run's own setting.
enum {
	R_VECTOR_SAMPLE_BYTES = 16 << 10,
	/// At this distance a node of 56 bytes stands for the 142 of its page.
	R_NODE_SAMPLE_BYTES = 7924,
	JULIA_SAMPLE_BYTES = 32 << 10,
};

/// Memory in which a runtime keeps its objects, or no longer does.
struct pool_record {
	uint64_t start, bytes;
	uint64_t is_gone;
};

/// Julia is about to collect its garbage, on this thread.
struct collecting_record {
	uint32_t is_automatic; ///< The program did not ask for it.
};

/// A runtime has collected its garbage and the deaths have been recorded, or it has no objects yet.
struct collected_record {
	uint32_t runtime; ///< Its bit of `enum runtime_part`.
};

enum {
	JIT_MAX_FILE_BYTES = 64 << 20
};

/// The parts of an ELF object that describes generated code come in order. Its sections have their final
/// addresses, but its symbols and debug information may still need relocating.
struct jit_code_record {
	uint32_t file_bytes, offset;
	uint8_t part[];
};

#define PERF_MAP_PREFIX "/tmp/perf-"
#define PERF_MAP_SUFFIX ".map"

/// The process writes such a file.
struct perf_map_record {
	int32_t own_pid;
};
