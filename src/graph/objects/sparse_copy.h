/// The part of a stopped process's memory that is needed to follow its pointers once it runs again: the
/// pointers, and the words around them. A nearby pointer or a small number takes 4 bytes, any other word 8,
/// and each page that has any takes 256 more.
///
/// The copy also knows which pointers have not been followed yet. Each can be taken once, so a reader that
/// has taken one leaves nothing for the search by guesswork, and no walk can go round in circles.
#pragma once

#include "graph/process/sweep.h"

/// Which words that are no pointers are kept. All counts are of words.
struct keep_rule {
	uint32_t before, after; ///< Around a pointer. `before` is at most 64.
	uint32_t after_in_roots; ///< The same outside the blocks.
	uint32_t block_head;
	bool block_tail; ///< The last eighth of a block that has pointers, and 32 bytes more.
};

#define KEEP_RULE_LEAST ((struct keep_rule){ 2, 2, 8, 1 })

/// What a sample of a block's words looks like.
enum content {
	CONTENT_ZEROES, ///< Or never written.
	CONTENT_TEXT,
	CONTENT_FLOATS,
	CONTENT_POINTERS,
	CONTENT_MIXED,
	CONTENT_COUNT,
};

struct sparse_copy;

/// `stopped` and `index` must last until the sweep is over.
struct sparse_copy *sparse_copy_new(const struct stopped_process *stopped, const struct block_index *index,
				    struct keep_rule rule);
void sparse_copy_free(struct sparse_copy *copy);
DEFINE_DROP(sparse_copy)

/// What the sweep is to call.
struct sweep_visitor sparse_copy_visitor(struct sparse_copy *copy);
/// By block of the index. Valid as long as `copy`.
const uint8_t *sparse_copy_contents(struct sparse_copy *copy);
/// How many words pointed into the process's mappings.
uint64_t sparse_copy_pointer_count(const struct sparse_copy *copy);

/// The word at a multiple of 8. False if it was not kept.
bool sparse_copy_word(const struct sparse_copy *copy, uint64_t address, uint64_t *out);
/// Whether the program had written the page, for an address in a program or library.
bool sparse_copy_has_page(const struct sparse_copy *copy, uint64_t address);

/// Reading a word takes three cache misses, one after the other.
enum prefetch_stage {
	PREFETCH_PAGE,
	PREFETCH_CELL,
	PREFETCH_VALUES,
	PREFETCH_STAGE_COUNT,
};

/// Call it for each stage in turn, with some other work in between.
void sparse_copy_prefetch(const struct sparse_copy *copy, uint64_t address, enum prefetch_stage stage);

/// The address of the first pointer from `start` on that has not been taken, or `end`.
uint64_t sparse_copy_next_pointer(const struct sparse_copy *copy, uint64_t start, uint64_t end);
/// The pointer at `address`; 0 if there is none, or it has been taken. sparse_copy_word() still gives it.
uint64_t sparse_copy_take(struct sparse_copy *copy, uint64_t address);
/// Takes all pointers in a range.
void sparse_copy_discard(struct sparse_copy *copy, uint64_t start, uint64_t end);
