/// The third stage of parallel.h: sums up what the events of a slice do to the heap and to each process, and
/// lists the changes to sites.
#include "account/parallel_stages.h"

enum {
	SITE_LOOKAHEAD = 12,
	EVENT_LOOKAHEAD = 48,
};

/// The state of one slice's task.
struct summing {
	const struct parallel *parallel;
	const struct site_account *sites;
	struct site_change *changes;
	uint8_t *groups; ///< By change.
	size_t change_count;
	struct movement heap;
	struct movement *processes; ///< NULL if there is only one, which moves as the heap does.
	struct amount allocated;
};

ALWAYS_INLINE void move(struct movement *movement, int64_t bytes, bool allocates, uint32_t rank,
			uint64_t time_us)
{
	movement->net_bytes += bytes;
	if (__builtin_expect((movement->net_bytes > movement->high_bytes) & allocates, 0))
		*movement = (struct movement){ movement->net_bytes, movement->net_bytes, time_us, rank };
}

/// It takes no branch on whether a block comes or goes, since that is unpredictable.
ALWAYS_INLINE void add_change(struct summing *summing, struct table_event event, enum change_kind kind,
			      uint32_t rank)
{
	struct block block = live_unpack(event.block);
	const struct site_account *account = &summing->sites[block.site];
	summing->groups[summing->change_count] = account->thread % THREAD_GROUPS;
	summing->changes[summing->change_count++] =
		(struct site_change){ event.address, event.block, event.detail << KIND_BITS | kind,
				      rank << SOURCE_BITS | event.source };
	if (kind == CHANGE_END_RESIZE)
		return;
	struct amount amount = accounts_weigh(account, event.address, block);
	uint64_t allocates = -(uint64_t)(kind == CHANGE_ALLOCATE);
	int64_t bytes = (int64_t)(2 * (amount.bytes & allocates) - amount.bytes);
	amount_add(&summing->allocated,
		   (struct amount){ amount.count & allocates, amount.bytes & allocates });
	move(&summing->heap, bytes, allocates, rank, block.born_us);
	if (summing->processes)
		move(&summing->processes[summing->parallel->sources.items[event.source].process], bytes,
		     allocates, rank, block.born_us);
}

/// The block whose resize that HEAP_RESIZED ends. Its site is 0 if it is unknown or was inherited.
static struct block resized_block(const struct parallel *parallel, struct ordered_event at, uint64_t *address)
{
	uint32_t number = at.origin >> INDEX_BITS, index = at.origin % (1U << INDEX_BITS);
	const struct source_state *source = &parallel->sources.items[number];
	if (!index) {
		const struct thread_account *thread = &parallel->accounts->threads.items[source->thread];
		*address = thread->resizing_address;
		return thread->is_resizing_inherited ? (struct block){ 0 } : thread->resizing;
	}
	const struct table_event *begun = parallel_resizing(parallel, number, index - 1);
	struct block old = live_unpack(begun->block);
	*address = begun->address;
	return block_is_inherited(source->space, old) ? (struct block){ 0 } : old;
}

/// Adds what comes before a new block: the end of a resize, and the free of a block that was at its address.
ALWAYS_INLINE void add_old_blocks(struct summing *summing, struct ordered_event at, uint32_t rank)
{
	const struct parallel *parallel = summing->parallel;
	const struct table_event *event = &parallel->table_events.items[at.key];
	const struct source_state *source = &parallel->sources.items[event->source];
	uint32_t time = (uint32_t)(live_unpack(event->block).born_us - parallel->start_us);
	if (event->type == HEAP_RESIZED) {
		uint64_t address;
		struct block old = resized_block(parallel, at, &address);
		if (old.site)
			add_change(summing,
				   (struct table_event){ address, live_pack(old), time, event->source },
				   CHANGE_END_RESIZE, rank);
	}
	if (!event->detail)
		return;
	const struct group *group = &parallel->groups[parallel_address_group(source, event->address)];
	struct block old = group->replaced.items[event->detail - 1];
	if (block_is_inherited(source->space, old))
		return;
	__atomic_fetch_add(&source->space->contradiction_count, 1, __ATOMIC_RELAXED);
	add_change(summing, (struct table_event){ event->address, live_pack(old), time, event->source },
		   CHANGE_FREE, rank);
}

static void group_changes(struct parallel *parallel, struct slice *slice, const struct scratch *scratch,
			  size_t count)
{
	const uint8_t *groups = scratch->change_groups.items;
	uint32_t places[THREAD_GROUPS] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[groups[i]]++;
	slice->change_starts[0] = CHANGES_PER_EVENT * slice->first;
	for (uint32_t group = 0; group < THREAD_GROUPS; group++) {
		slice->change_starts[group + 1] = slice->change_starts[group] + places[group];
		places[group] = slice->change_starts[group];
	}
	const struct site_change *changes = scratch->changes.items;
	struct site_change *grouped = parallel->changes.items;
	for (size_t i = 0; i < count; i++) {
		struct site_change *place = &grouped[places[groups[i]]++];
		__builtin_prefetch(place + 4, 1);
		*place = changes[i];
	}
}

void parallel_sum_slice(void *context, uint32_t task, uint32_t thread)
{
	static const uint8_t kinds[] = { [HEAP_ALLOC] = CHANGE_ALLOCATE,
					 [HEAP_FREE] = CHANGE_FREE,
					 [HEAP_RESIZING] = CHANGE_BEGIN_RESIZE,
					 [HEAP_RESIZED] = CHANGE_ALLOCATE };
	const struct movement still = { .high_bytes = INT64_MIN };
	struct parallel *parallel = context;
	struct slice *slice = &parallel->slices[task];
	struct scratch *scratch = &parallel->scratch[thread];
	array_reserve(&scratch->changes, CHANGES_PER_EVENT * (size_t)slice->count);
	array_reserve(&scratch->change_groups, CHANGES_PER_EVENT * (size_t)slice->count);
	slice->processes.count = slice->unknown_free_count = 0;
	while (slice->processes.count < parallel->processes.count)
		array_add(&slice->processes, still);
	struct summing summing = { parallel,
				   parallel->accounts->sites,
				   scratch->changes.items,
				   scratch->change_groups.items,
				   0,
				   still,
				   parallel->processes.count > 1 ? slice->processes.items : NULL };

	const struct source_state *sources = parallel->sources.items;
	const struct ordered_event *ordered = parallel->ordered.items;
	const struct table_event *events = parallel->table_events.items;
	for (uint32_t i = slice->first, end = i + slice->count; i < end; i++) {
		if (i + EVENT_LOOKAHEAD < end) {
			__builtin_prefetch(&events[ordered[i + EVENT_LOOKAHEAD].key]);
			__builtin_prefetch(
				&summing.sites[live_unpack(events[ordered[i + SITE_LOOKAHEAD].key].block)
						       .site]);
		}
		const struct table_event *event = &events[ordered[i].key];
		struct block block = live_unpack(event->block);
		if (__builtin_expect((event->type == HEAP_RESIZED) | (event->type % 2 & (event->detail != 0)),
				     0))
			add_old_blocks(&summing, ordered[i], i + 1);
		if (__builtin_expect(block.site && block.born_us >= sources[event->source].born_us, 1))
			add_change(&summing, *event, kinds[event->type], i + 1);
		else
			slice->unknown_free_count += !block.site;
	}
	slice->heap = summing.heap;
	slice->allocated = summing.allocated;
	if (!summing.processes)
		slice->processes.items[0] = summing.heap;
	group_changes(parallel, slice, scratch, summing.change_count);
}
