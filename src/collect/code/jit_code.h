/// Generated code. What describes it becomes a module, whose addresses are those of the process.
#pragma once

#include "base/array.h"
#include "wire/runtimes.h"

#include <stddef.h>

struct collector;
struct image;

struct jit_extent {
	uint64_t start, end;
	uint32_t module;
};

/// One address space's. A zeroed one is empty.
struct jit_code {
	ARRAY(struct jit_extent) extents;
	uint32_t map_module; ///< For all other addresses, or 0.
	struct buffer arriving;
};

void jit_code_free(struct jit_code *code);

/// `bytes` is the size of the whole record.
void jit_code_add_part(struct collector *collector, struct image *image, const struct jit_code_record *record,
		       size_t bytes);
void jit_code_add_map(struct collector *collector, struct image *image, const struct perf_map_record *record);
/// The module that describes `address`, or 0.
uint32_t jit_code_module(const struct jit_code *code, uint64_t address);
