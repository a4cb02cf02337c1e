/// Reads the notes of a core file: its threads, its process and its mapped files.
#pragma once

#include "base/intern.h"
#include "inspect/core/core_file.h"

struct mapped_file {
	uint64_t start, end, offset;
	uint32_t name; ///< In `names`.
};

/// What is needed only while the core is opened. A zeroed one is empty.
struct core_notes {
	ARRAY(struct mapped_file) files; ///< In no order.
	struct string_pool names;
	uint64_t stack, vdso; ///< An address in each, or 0.
};

/// Reads as many notes as are whole. `machine` is EM_X86_64 or EM_AARCH64.
void core_notes_read(const uint8_t *bytes, size_t size, unsigned machine, struct core_file *core,
		     struct core_notes *out);
void drop_core_notes(struct core_notes *notes);
