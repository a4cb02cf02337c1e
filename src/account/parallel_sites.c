/// The last stage of parallel.h: applies the changes to the sites of a group of threads.
#include "account/own_peaks.h"
#include "account/parallel_stages.h"

enum {
	CHUNK_CHANGES = 64
};

static inline uint64_t peak_before(const struct peak_change *peak, uint32_t rank)
{
	return rank > peak->rank ? peak->new_bytes : peak->old_bytes;
}

static void note_resize(const struct parallel *parallel, struct group *group,
			const struct site_change *change)
{
	uint32_t rank = change->rank_and_source >> SOURCE_BITS;
	const struct table_event *event =
		&parallel->table_events.items[parallel->ordered.items[rank - 1].key];
	array_add(&group->new_resizes, { live_unpack(change->block), live_unpack(event->block),
					 event->address != change->address });
}

/// A row belongs to the group of its first site. Resizes that have none yet stay in the list.
static void add_resizes(struct accounts *accounts, struct group *group)
{
	size_t kept = 0;
	ARRAY_EACH(resize, &group->new_resizes)
		resize->row = map_get(&accounts->resize_index, map_pair(resize->from.site, resize->to.site));
	ARRAY_EACH(resize, &group->new_resizes) {
		if (resize->row)
			resize_add(&accounts->resizes.items[resize->row], resize->from, resize->to,
				   resize->moved);
		else
			group->new_resizes.items[kept++] = *resize;
	}
	group->new_resizes.count = kept;
}

/// Returns whether the change ends a lifetime, which is then in `*ended`. It takes no branch on whether a
/// block comes or goes, since that is unpredictable.
ALWAYS_INLINE bool apply_change(const struct parallel *parallel, struct group *group,
				const struct site_change *change, struct lifetime_row *ended)
{
	struct accounts *accounts = parallel->accounts;
	const struct source_state *source =
		&parallel->sources.items[change->rank_and_source % (1U << SOURCE_BITS)];
	uint32_t rank = change->rank_and_source >> SOURCE_BITS,
		 kind = change->time_and_kind % (1U << KIND_BITS);
	struct block block = live_unpack(change->block);
	struct site_account *account = &accounts->sites[block.site];
	struct thread_account *thread = &accounts->threads.items[account->thread];
	uint64_t allocates = -(uint64_t)(kind == CHANGE_ALLOCATE), latest = change->address + 1;

	const struct time_slots then = { .now_us = parallel->start_us + (change->time_and_kind >> KIND_BITS),
					 .slot = accounts->clock.slot };
	enum fate fate = thread->latest[RESOURCE_HEAP] == latest ? FATE_TEMPORARY : FATE_FREED;
	struct amount amount = { 1, block.size };
	if (__builtin_expect(account->sample_bytes != 0, 0)) {
		amount = accounts_weigh(account, change->address, block);
		latest = 0;
		if (allocates)
			accounts_add_variance(accounts, block);
	}
	*ended =
		(struct lifetime_row){ lifetime_key_of(block, &then, fate, account->thread != source->thread),
				       amount };
	if (__builtin_expect(kind == CHANGE_END_RESIZE, 0)) {
		note_resize(parallel, group, change);
		return true;
	}

	if (accounts->own_peaks &&
	    own_peaks_save_site(accounts, block.site,
				peak_before(&parallel->processes.items[source->process].peak, rank),
				peak_before(&parallel->stretch_peak, rank)))
		array_add(&group->changed_sites, block.site);
	struct amount step = { 2 * (amount.count & allocates) - amount.count,
			       2 * (amount.bytes & allocates) - amount.bytes };
	account_hold(account, peak_before(&parallel->heap_peak, rank), step);
	raise_to(&thread->peak_bytes, thread->live_bytes += step.bytes);
	thread->latest[RESOURCE_HEAP] ^= (thread->latest[RESOURCE_HEAP] ^ latest) & allocates;
	return kind == CHANGE_FREE;
}

/// Lifetimes are logged afterwards, so that their rows can be loaded ahead.
static void apply_chunk(const struct parallel *parallel, struct group *group, struct lifetime_log *log,
			const struct site_change *change, size_t count)
{
	struct lifetime_row ended[CHUNK_CHANGES], *next = ended;
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&parallel->accounts->sites[live_unpack(change[i].block).site], 1);
	for (const struct site_change *end = change + count; change < end; change++) {
		__builtin_prefetch(change + CHUNK_CHANGES);
		next += apply_change(parallel, group, change, next);
	}
	for (const struct lifetime_row *row = ended; row < next; row++)
		__builtin_prefetch(lifetime_log_place(log, row->key));
	for (const struct lifetime_row *row = ended; row < next; row++)
		lifetime_log_add(log, row->key, row->amount);
}

void parallel_change_sites(void *context, uint32_t task, uint32_t thread)
{
	(void)thread;
	struct parallel *parallel = context;
	struct accounts *accounts = parallel->accounts;
	struct lifetime_part *part = &accounts->lifetimes.parts[task];
	for (const struct slice *slice = parallel->slices; slice < parallel->slices + parallel->slice_count;
	     slice++)
		for (size_t at = slice->change_starts[task], end = slice->change_starts[task + 1]; at < end;
		     at += CHUNK_CHANGES)
			apply_chunk(parallel, &parallel->groups[task], &part->log,
				    parallel->changes.items + at, LESSER(end - at, (size_t)CHUNK_CHANGES));
	add_resizes(accounts, &parallel->groups[task]);
	lifetime_part_compact(part, &accounts->clock, accounts->site_count);
}
