/// The functions and the code of an ELF file, as far as patches need them. Used by one thread at a time.
#pragma once

#include "base/array.h"
#include "base/scope.h"

#include <gelf.h>

struct function {
	const char *name;
	uint64_t address, size;
	bool is_indirect; ///< The code at `address` only chooses the function.
};

struct binary {
	int fd;
	Elf *elf;
	/// From both symbol tables, so one may come twice. The lookups by address reorder them.
	ARRAY(struct function) functions;
	bool is_sorted;
};

/// Borrows `fd`. NULL if that is no ELF file for this processor.
struct binary *binary_new(int fd);
void binary_free(struct binary *binary);
DEFINE_DROP(binary)

/// Copies code, and gives how many bytes there were, at most `size`.
size_t binary_read_code(const struct binary *binary, uint64_t address, uint8_t *code, size_t size);
/// The size of the longest function that starts at `address`, or 0.
uint64_t binary_function_size(struct binary *binary, uint64_t address);
/// Where the first function above `address` starts, or UINT64_MAX.
uint64_t binary_next_function(struct binary *binary, uint64_t address);
/// Whether `address` is in a table of jumps to imported functions.
bool binary_is_import_stub(const struct binary *binary, uint64_t address);
/// Adds to each of `counts` how often its constants hold the text of the same index.
void binary_count_texts(const struct binary *binary, const char *const *texts, size_t count, size_t *counts);
