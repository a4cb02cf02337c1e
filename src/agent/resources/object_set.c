/// A hash set of the addresses of the live objects that a tracker has seen.
#include "agent/resources/object_set.h"

#include "agent/core/agent.h"

static void enter(struct object_set *set)
{
	uintptr_t generation = *agent.generation;
	while (atomic_exchange(&set->holder, generation) == generation)
		SYSTEM(sched_yield);
	// The parent's may have been caught in the middle of a change.
	if (set->generation != generation) {
		set->generation = generation;
		set->slots = NULL;
		set->count = set->capacity = 0;
	}
}

static void leave(struct object_set *set)
{
	set->holder = 0;
}

static size_t home(const struct object_set *set, uintptr_t address)
{
	return (address * 0x9e3779b97f4a7c15u >> 32) & (set->capacity - 1);
}

/// Where it is, or belongs.
static size_t find(const struct object_set *set, uintptr_t address)
{
	size_t i = home(set, address);
	while (set->slots[i] && set->slots[i] != address)
		i = (i + 1) & (set->capacity - 1);
	return i;
}

static bool grow(struct object_set *set)
{
	size_t old_capacity = set->capacity, capacity = old_capacity ? 2 * old_capacity : 512;
	uintptr_t *old = set->slots, *slots = nolibc_map(capacity * sizeof *slots);
	if (!slots)
		return false;
	set->slots = slots;
	set->capacity = capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i])
			slots[find(set, old[i])] = old[i];
	if (old)
		nolibc_unmap(old, old_capacity * sizeof *old);
	return true;
}

bool object_set_add(struct object_set *set, const void *object)
{
	bool is_new = true;
	enter(set);
	if (2 * set->count < set->capacity || grow(set)) {
		uintptr_t *slot = &set->slots[find(set, (uintptr_t)object)];
		is_new = !*slot;
		set->count += is_new;
		*slot = (uintptr_t)object;
	}
	leave(set);
	return is_new;
}

bool object_set_remove(struct object_set *set, const void *object)
{
	enter(set);
	size_t mask = set->capacity - 1, hole = set->count ? find(set, (uintptr_t)object) : 0;
	bool was_there = set->count && set->slots[hole];
	if (was_there) {
		// Later members of the cluster move back, so that no search ends early at the hole.
		for (size_t i = (hole + 1) & mask; set->slots[i]; i = (i + 1) & mask) {
			if (((i - home(set, set->slots[i])) & mask) >= ((i - hole) & mask)) {
				set->slots[hole] = set->slots[i];
				hole = i;
			}
		}
		set->slots[hole] = 0;
		set->count--;
	}
	leave(set);
	return was_there;
}

void object_set_each(struct object_set *set, void (*visit)(const void *object, void *context), void *context)
{
	enter(set);
	for (size_t i = 0; i < set->capacity; i++)
		if (set->slots[i])
			visit((const void *)set->slots[i], context);
	leave(set);
}
