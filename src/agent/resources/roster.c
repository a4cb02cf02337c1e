#include "agent/resources/roster.h"

#include "agent/agent.h"

static void enter(struct roster *roster)
{
	uintptr_t generation = *agent.generation;
	while (atomic_exchange(&roster->holder, generation) == generation)
		SYSTEM(sched_yield);
	// The parent's may have been caught in the middle of a change.
	if (roster->generation != generation) {
		roster->generation = generation;
		roster->slots = NULL;
		roster->count = roster->capacity = 0;
	}
}

static void leave(struct roster *roster)
{
	roster->holder = 0;
}

static size_t home(const struct roster *roster, uintptr_t address)
{
	return (address * 0x9e3779b97f4a7c15u >> 32) & (roster->capacity - 1);
}

/// Where it is, or belongs.
static size_t find(const struct roster *roster, uintptr_t address)
{
	size_t i = home(roster, address);
	while (roster->slots[i] && roster->slots[i] != address)
		i = (i + 1) & (roster->capacity - 1);
	return i;
}

static bool grow(struct roster *roster)
{
	size_t old_capacity = roster->capacity, capacity = old_capacity ? 2 * old_capacity : 512;
	uintptr_t *old = roster->slots, *slots = guest_map(capacity * sizeof *slots);
	if (!slots)
		return false;
	roster->slots = slots;
	roster->capacity = capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i])
			slots[find(roster, old[i])] = old[i];
	if (old)
		guest_unmap(old, old_capacity * sizeof *old);
	return true;
}

bool roster_add(struct roster *roster, const void *object)
{
	bool is_new = true;
	enter(roster);
	if (2 * roster->count < roster->capacity || grow(roster)) {
		uintptr_t *slot = &roster->slots[find(roster, (uintptr_t)object)];
		is_new = !*slot;
		roster->count += is_new;
		*slot = (uintptr_t)object;
	}
	leave(roster);
	return is_new;
}

bool roster_remove(struct roster *roster, const void *object)
{
	enter(roster);
	size_t mask = roster->capacity - 1, hole = roster->count ? find(roster, (uintptr_t)object) : 0;
	bool was_there = roster->count && roster->slots[hole];
	if (was_there) {
		// Later members of the cluster move back, so that no search ends early at the hole.
		for (size_t i = (hole + 1) & mask; roster->slots[i]; i = (i + 1) & mask) {
			if (((i - home(roster, roster->slots[i])) & mask) >= ((i - hole) & mask)) {
				roster->slots[hole] = roster->slots[i];
				hole = i;
			}
		}
		roster->slots[hole] = 0;
		roster->count--;
	}
	leave(roster);
	return was_there;
}

void roster_each(struct roster *roster, void (*visit)(const void *object, void *context), void *context)
{
	enter(roster);
	for (size_t i = 0; i < roster->capacity; i++)
		if (roster->slots[i])
			visit((const void *)roster->slots[i], context);
	leave(roster);
}
