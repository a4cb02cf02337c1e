/// All that is known of one process at one moment, after it has been let go: its blocks, its roots, the words
/// that were copied, and its code. Nothing in it is trusted, since the heap may be corrupt.
#pragma once

#include "graph/objects/loaded_code.h"
#include "graph/objects/sparse_copy.h"

/// The innermost few native frames of the stacks that allocated the blocks. A zeroed one knows none.
struct site_frames {
	/// By site, and one more: where its frames start, the innermost first. Only their `module`, which is
	/// a `loaded_module`'s row, and their `address` are set.
	ARRAY(uint32_t) first;
	ARRAY(struct frame) frames;
};

struct heap_image {
	const struct stopped_process *stopped; ///< Its `memory` is gone.
	const struct block_index *index;
	struct sparse_copy *copy;
	struct loaded_code code;
	const struct site_frames *site_frames;
};

/// Reads from the copy, and from a module's file where the program has not written. Returns how many bytes
/// from the start on are known, and zeroes the rest.
size_t heap_image_read(const struct heap_image *image, uint64_t address, void *out, size_t size);
/// A word at any alignment; 0 if it is not known.
uint64_t heap_image_word(const struct heap_image *image, uint64_t address);
/// Reads a name that ends with a NUL within `size` bytes. False if it does not, is empty, or has a control
/// character.
bool heap_image_name(const struct heap_image *image, uint64_t address, char *out, size_t size);

/// The block that `address` points to or into, or NULL.
static inline const struct graph_block *heap_image_block(const struct heap_image *image, uint64_t address)
{
	uint32_t block = block_index_find(image->index, address);
	return block == NO_BLOCK ? NULL : &image->index->blocks[block];
}
