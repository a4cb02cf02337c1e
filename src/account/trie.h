/// Every distinct stack of all threads and processes, as a tree of frames. Node 0 is the empty stack.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	TRIE_MAX_NODES = 1 << 24
};

struct trie_node {
	uint32_t parent, frame;
	uint32_t site; ///< The first site that was made with this stack, or 0.
};

struct trie {
	struct trie_node *nodes; ///< Never moves.
	uint32_t count, capacity;
	/// A node that directly follows its parent is found there. The others are in these tables, each as 8
	/// bits of its hash above its number. The first is in the order of the parents, so it is in the cache
	/// for a parent that is new. The second is a hash table, for those that found no room in the first.
	uint32_t *near_slots, *slots;
	uint32_t mask, hashed_count;
};

void trie_init(struct trie *trie, uint32_t capacity);
void trie_free(struct trie *trie);
/// Gives back the memory by which children are found. Only the nodes can be read afterwards.
void trie_drop_index(struct trie *trie);

uint32_t trie_hashed_child(struct trie *trie, uint32_t parent, uint32_t frame);

/// Finds or adds the node. The caller sees to it that `count` is below `capacity`. `frame` is not 0.
static inline uint32_t trie_child(struct trie *trie, uint32_t parent, uint32_t frame)
{
	struct trie_node *next = &trie->nodes[parent + 1];
	if (parent + 1 == trie->count) {
		*next = (struct trie_node){ parent, frame };
		return trie->count++;
	}
	return next->parent == parent && next->frame == frame ? parent + 1
							      : trie_hashed_child(trie, parent, frame);
}
