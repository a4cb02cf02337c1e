/// Stores every distinct call stack once, as a tree of frames.
#include "account/trie.h"

#include "base/map.h"
#include "base/memory.h"

#include <stdbool.h>

enum {
	FIRST_SLOT_COUNT = 1 << 12,
	NODE_MASK = TRIE_MAX_NODES - 1,
	/// So many parents in a row share a cache line of near slots.
	GROUP_PARENTS = 16,
	GROUP_SLOTS = 16,
};

static size_t near_bytes(uint32_t capacity)
{
	return (capacity / GROUP_PARENTS + 1) * sizeof(uint32_t[GROUP_SLOTS]);
}

void trie_init(struct trie *trie, uint32_t capacity)
{
	*trie = (struct trie){ .nodes = pages_new(capacity * sizeof *trie->nodes),
			       .count = 1,
			       .capacity = capacity,
			       .near_slots = pages_new(near_bytes(capacity)),
			       .slots = pages_new(FIRST_SLOT_COUNT * sizeof *trie->slots),
			       .mask = FIRST_SLOT_COUNT - 1 };
}

void trie_free(struct trie *trie)
{
	pages_free(trie->nodes, trie->capacity * sizeof *trie->nodes);
	pages_free(trie->slots, (trie->mask + 1) * sizeof *trie->slots);
	pages_free(trie->near_slots, near_bytes(trie->capacity));
	*trie = (struct trie){ 0 };
}

void trie_drop_index(struct trie *trie)
{
	pages_clear(trie->near_slots, near_bytes(trie->capacity));
	pages_clear(trie->slots, (trie->mask + 1) * sizeof *trie->slots);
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
	uint32_t *old = trie->slots;
	size_t old_count = (size_t)trie->mask + 1;
	trie->mask = 4 * trie->mask + 3;
	trie->slots = pages_new((trie->mask + 1) * sizeof *trie->slots);
	for (const uint32_t *slot = old; slot < old + old_count; slot++) {
		if (!*slot)
			continue;
		const struct trie_node *node = &trie->nodes[*slot & NODE_MASK];
		uint64_t i = hash_of(node->parent, node->frame);
		while (trie->slots[i & trie->mask])
			i++;
		trie->slots[i & trie->mask] = *slot;
	}
	pages_free(old, old_count * sizeof *old);
}

/// The child's slot, or the free one where it belongs. NULL if all are taken by others.
static inline uint32_t *find_slot(const struct trie *trie, uint32_t *slots, uint32_t mask,
				  struct trie_node child, uint64_t hash)
{
	for (uint64_t i = hash, end = hash + mask + 1; i != end; i++) {
		uint32_t *slot = &slots[i & mask];
		const struct trie_node *node = &trie->nodes[*slot & NODE_MASK];
		if (!*slot || ((*slot & ~(uint32_t)NODE_MASK) == tag_of(hash) &&
			       node->parent == child.parent && node->frame == child.frame))
			return slot;
	}
	return NULL;
}

uint32_t trie_hashed_child(struct trie *trie, uint32_t parent, uint32_t frame)
{
	const struct trie_node child = { parent, frame };
	uint64_t hash = hash_of(parent, frame);
	uint32_t *group = &trie->near_slots[(size_t)(parent / GROUP_PARENTS) * GROUP_SLOTS];
	uint32_t *slot = find_slot(trie, group, GROUP_SLOTS - 1, child, hash);
	bool is_near = slot;
	if (!is_near)
		slot = find_slot(trie, trie->slots, trie->mask, child, hash);
	if (*slot)
		return *slot & NODE_MASK;
	uint32_t node = trie->count++;
	trie->nodes[node] = child;
	*slot = tag_of(hash) | node;
	if (!is_near && ++trie->hashed_count > trie->mask / 2)
		grow(trie);
	return node;
}
