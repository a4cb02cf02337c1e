/// Reads a stopped process's blocks and roots once, in the order of their addresses, and shows them to
/// visitors.
#pragma once

#include "graph/process/block_index.h"
#include "graph/process/roots.h"

enum {
	SWEEP_CHUNK_WORDS = 1 << 15
};

/// Some consecutive words of the process.
struct word_run {
	uint64_t address;
	const uint64_t *words;
	size_t count;
};

struct sweep_visitor {
	void *context;
	/// A large block comes in several parts.
	void (*block)(void *context, uint32_t block, struct word_run run);
	void (*root)(void *context, const struct root_range *range, struct word_run run);
	/// May be NULL. All that was read at once, after the blocks and roots in it: whole pages, and at most
	/// SWEEP_CHUNK_WORDS.
	void (*chunk)(void *context, struct word_run run);
};

/// False if the process has gone meanwhile.
bool sweep_process(const struct stopped_process *stopped, const struct block_index *index,
		   const struct sweep_visitor *visitors, size_t visitor_count);
