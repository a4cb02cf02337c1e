/// Picks the heap blocks to record under sampling, and remembers their addresses.
#include "agent/core/sampler.h"

#include "agent/core/real.h"
#include "agent/core/writer.h"

enum {
	FIRST_CAPACITY = 256,
	COUNTS_PER_SLOT = 32,
	COUNT_STUCK = UINT8_MAX
};

struct sample_filter *_Atomic sample_filter;

/// Open addressing, at most half full.
struct address_set {
	size_t capacity, count;
	const void *slots[];
};

static struct lock lock;
/// Like the filter, a replaced set stays mapped.
static struct address_set *_Atomic recorded;
/// Odd while a removal moves addresses about.
static _Atomic uint64_t removal_count;
static _Atomic uint64_t thread_count;

static const void **find(struct address_set *set, const void *block)
{
	for (size_t i = sampler_hash(block);; i++) {
		const void **slot = &set->slots[i & (set->capacity - 1)];
		const void *found = __atomic_load_n(slot, __ATOMIC_RELAXED);
		if (!found || found == block)
			return slot;
	}
}

static void count(struct sample_filter *filter, const void *block, int change)
{
	_Atomic uint8_t *counter = &filter->counts[sampler_hash(block) & filter->mask];
	if (*counter != COUNT_STUCK)
		atomic_store_explicit(counter, (uint8_t)(*counter + change), memory_order_relaxed);
}

static void insert(struct address_set *set, struct sample_filter *filter, const void *block)
{
	const void **slot = find(set, block);
	if (*slot)
		return;
	count(filter, block, 1);
	set->count++;
	*slot = block;
}

static size_t set_bytes(size_t capacity)
{
	return sizeof(struct address_set) + capacity * sizeof(void *);
}

static bool grow(void)
{
	struct address_set *old = recorded;
	size_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
	struct address_set *set = nolibc_map(set_bytes(capacity));
	struct sample_filter *filter = set ? nolibc_map(sizeof *filter + capacity * COUNTS_PER_SLOT) : NULL;
	if (!filter) {
		if (set)
			nolibc_unmap(set, set_bytes(capacity));
		return false;
	}
	set->capacity = capacity;
	filter->mask = capacity * COUNTS_PER_SLOT - 1;
	for (size_t i = 0; old && i < old->capacity; i++)
		if (old->slots[i])
			insert(set, filter, old->slots[i]);
	sample_filter = filter;
	recorded = set;
	return true;
}

void sampler_remember(const void *block)
{
	lock_acquire(&lock);
	if (recorded->count < recorded->capacity / 2 || grow() || recorded->count < recorded->capacity - 2)
		insert(recorded, sample_filter, block);
	else
		agent.control->abandoned = true; // Its free could not be reported, and it would look leaked.
	lock_release(&lock);
}

static void remove_at(struct address_set *set, size_t hole)
{
	size_t mask = set->capacity - 1;
	for (size_t i = (hole + 1) & mask; set->slots[i]; i = (i + 1) & mask) {
		if (((i - sampler_hash(set->slots[i])) & mask) >= ((i - hole) & mask)) {
			set->slots[hole] = set->slots[i];
			hole = i;
		}
	}
	set->slots[hole] = NULL;
	set->count--;
}

/// Looks without the lock, which takes two system calls. Most blocks that pass the filter end here.
static bool is_surely_absent(const void *block)
{
	uint64_t before = removal_count;
	bool absent = *find(recorded, block) != block;
	atomic_thread_fence(memory_order_acquire);
	return absent && before % 2 == 0 && before == removal_count;
}

static bool forget(const void *block)
{
	if (sampler_ignores(block) || is_surely_absent(block))
		return false;
	lock_acquire(&lock);
	const void **slot = find(recorded, block);
	bool found = *slot;
	if (found) {
		removal_count++;
		atomic_thread_fence(memory_order_release); // Whoever sees a slot change sees the odd count.
		remove_at(recorded, (size_t)(slot - recorded->slots));
		removal_count++;
		count(sample_filter, block, -1);
	}
	lock_release(&lock);
	return found;
}

/// The SplitMix64 generator.
static uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15u;
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
	value = (value ^ value >> 27) * 0x94d049bb133111ebu;
	return value ^ value >> 31;
}

/// -ln(value / 2^64), with 32 bits after the point. In integers, to leave the floating-point flags alone.
static uint64_t minus_log(uint64_t value)
{
	const uint64_t ln2 = 0xb17217f8;
	unsigned zeros = (unsigned)__builtin_clzll(value | 1);
	uint64_t mantissa = (value | 1) << zeros >> 32,
		 log2 = 0; // From 1 to 2, with 31 bits after the point.
	for (int bit = 31; bit >= 8; bit--) {
		mantissa = mantissa * mantissa >> 31;
		log2 |= mantissa >> 32 << bit;
		mantissa >>= mantissa >> 32;
	}
	return (uint64_t)((__uint128_t)(((uint64_t)(zeros + 1) << 32) - log2) * ln2 >> 32);
}

static uint64_t *countdown_of(struct thread *self)
{
	return real.allocator_is_plain ? &self->skip_bytes : &self->guarded_skip_bytes;
}

uint64_t sampler_distance(uint64_t *random_state, uint64_t mean_bytes)
{
	return (uint64_t)((__uint128_t)minus_log(random_next(random_state)) * mean_bytes >> 32) + 1;
}

static void draw(struct thread *self)
{
	*countdown_of(self) = self->drawn_bytes =
		sampler_distance(&self->random_state, agent.settings.sample_bytes);
}

bool sampler_take(struct thread *self, const void *block, size_t size)
{
	if (size < *countdown_of(self)) {
		*countdown_of(self) -= size;
		return false;
	}
	draw(self);
	self->last_sample = block;
	sampler_remember(block);
	return true;
}

bool sampler_forget(struct thread *self, const void *block)
{
	if (!forget(block))
		return false;
	if (block == self->last_sample && *countdown_of(self) == self->drawn_bytes)
		writer_put_short(self, RECORD_LATEST, (uintptr_t)block);
	return true;
}

bool sampler_start(void)
{
	if (recorded) // Left over from an earlier attach.
		nolibc_unmap(recorded, set_bytes(recorded->capacity));
	recorded = NULL;
	sample_filter = NULL;
	return !agent.settings.sample_bytes || grow();
}

void sampler_start_thread(struct thread *self)
{
	if (!agent.settings.sample_bytes)
		return;
	uint64_t seed = agent.settings.sample_seed, stream = (uint64_t)agent.image << 32 | ++thread_count;
	self->random_state = random_next(&seed) ^ random_next(&stream) >> 1;
	draw(self);
}

void sampler_after_fork(void)
{
	lock = (struct lock){ 0 };
	removal_count = 0;
}
