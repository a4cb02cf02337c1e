/// Stores every distinct call stack once, as a tree of frames.
#include "account/trie.h"

#include "base/map.h"
#include "base/memory.h"

enum {
	FIRST_SLOT_COUNT = 1 << 12,
	NODE_MASK = TRIE_MAX_NODES - 1
};

void trie_init(struct trie *trie, uint32_t capacity)
{
	*trie = (struct trie){ .nodes = pages_new(capacity * sizeof *trie->nodes),
			       .count = 1,
			       .capacity = capacity,
			       .slots = pages_new(FIRST_SLOT_COUNT * sizeof *trie->slots),
			       .mask = FIRST_SLOT_COUNT - 1 };
}

void trie_free(struct trie *trie)
{
	pages_free(trie->nodes, trie->capacity * sizeof *trie->nodes);
	pages_free(trie->slots, (trie->mask + 1) * sizeof *trie->slots);
	*trie = (struct trie){ 0 };
}

static uint64_t hash_of(uint32_t parent, uint32_t frame)
{
	return hash_mix(map_pair(parent, frame));
}

static uint32_t tag_of(uint64_t hash)
{
	return (uint32_t)(hash >> 32) & ~(uint32_t)NODE_MASK;
}

static void grow(struct trie *trie)
{
	pages_free(trie->slots, (trie->mask + 1) * sizeof *trie->slots);
	trie->mask = 4 * trie->mask + 3;
	trie->slots = pages_new((trie->mask + 1) * sizeof *trie->slots);
	for (uint32_t node = 1; node < trie->count; node++) {
		if (trie->nodes[node].parent + 1 == node)
			continue;
		uint64_t hash = hash_of(trie->nodes[node].parent, trie->nodes[node].frame), i = hash;
		while (trie->slots[i & trie->mask])
			i++;
		trie->slots[i & trie->mask] = tag_of(hash) | node;
	}
}

uint32_t trie_hashed_child(struct trie *trie, uint32_t parent, uint32_t frame)
{
	uint64_t hash = hash_of(parent, frame), i = hash;
	for (uint32_t slot; (slot = trie->slots[i & trie->mask]); i++) {
		const struct trie_node *node = &trie->nodes[slot & NODE_MASK];
		if ((slot & ~(uint32_t)NODE_MASK) == tag_of(hash) && node->parent == parent &&
		    node->frame == frame)
			return slot & NODE_MASK;
	}
	uint32_t node = trie->count++;
	trie->nodes[node] = (struct trie_node){ parent, frame };
	trie->slots[i & trie->mask] = tag_of(hash) | node;
	if (++trie->hashed_count > trie->mask / 2)
		grow(trie);
	return node;
}
