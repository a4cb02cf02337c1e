/// What agents tell of language runtimes: their frames, their pools and the code that they generate.
#pragma once

#include <stdint.h>

/// What can be switched off in `wire_settings.runtimes_off`.
enum runtime_part {
	RUNTIME_PYTHON = 1 << 0,
	RUNTIME_R = 1 << 1,
	RUNTIME_JULIA = 1 << 2,
	RUNTIME_JIT = 1 << 3,
	RUNTIME_ALL = (1 << 4) - 1,
	/// In the order in which CPython numbers its allocators' domains.
	PYTHON_RAW = 1 << 4,
	PYTHON_MEM = 1 << 5,
	PYTHON_OBJECT = 1 << 6,
	PYTHON_ALL_DOMAINS = PYTHON_RAW | PYTHON_MEM | PYTHON_OBJECT,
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
	uint32_t runtime; ///< RUNTIME_PYTHON or RUNTIME_R.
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
