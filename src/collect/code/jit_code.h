/// JIT-compiled code. What describes it becomes a module, whose addresses are those of the process.
#pragma once

#include "base/array.h"
#include "profile/profile.h"
#include "wire/runtimes.h"

#include <stddef.h>

struct jit_extent {
	uint64_t start, end;
	uint32_t module;
};

/// One address space's. A zeroed one is empty.
struct jit_code {
	ARRAY(struct jit_extent) extents;
	uint32_t map_module; ///< The perf map that describes all other addresses, or 0.
	ARRAY(uint32_t) unnamed_frames; ///< Rows that a map will describe, if one comes.
	struct buffer arriving;
};

void jit_code_free(struct jit_code *code);

/// Adds a part of an object file. `bytes` is the size of the whole record, and `process` the row of its
/// sender.
void jit_code_add_part(struct jit_code *code, struct profile *profile, uint32_t process,
		       const struct jit_code_record *record, size_t bytes);
/// Adds a row for a frame at an address that lies in no file.
uint32_t jit_code_add_frame(struct jit_code *code, struct profile *profile, uint64_t address);
/// Takes `module` as the perf map, also for the frames that came before it.
void jit_code_set_map(struct jit_code *code, struct profile *profile, uint32_t module);
