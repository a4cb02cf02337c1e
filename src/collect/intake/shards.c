#include "collect/intake/shards.h"

#include "base/memory.h"
#include "collect/intake/reader.h"

#include <pthread.h>
#include <semaphore.h>

enum {
	LOOKAHEAD = 8
};

/// A block that an event brings or takes away, with all that the later passes need of it.
struct movement {
	struct amount amount;
	union lifetime_key death; ///< As if it were not temporary. 0 unless the block is buried.
	uint32_t site; ///< 0 for none.
	uint32_t thread; ///< That allocated it.
};

/// Each shard writes these in an array of its own, so that no two threads share a cache line.
struct outcome {
	struct movement born, gone;
	struct block gone_block;
	bool born_is_sample;
};

/// One change of one account.
struct posting {
	const struct movement *movement;
	uint64_t peak_bytes : 61; ///< The record as of just before it.
	uint64_t holds : 1, releases : 1, temporary : 1;
};

struct shard {
	_Alignas(128) struct shards *all;
	pthread_t thread;
	sem_t start;
	uint32_t *events; ///< Those whose addresses are this shard's.
	struct outcome *outcomes, *next_outcome;
	struct posting *postings, *next_posting; ///< For the sites that are this shard's.
	struct lifetime_log *log;
};

struct shards {
	struct shard shards[MAX_SHARD_THREADS];
	unsigned count;
	sem_t done;
	void (*work)(struct shard *shard); ///< NULL ends the threads.
	struct batch *batch;
	struct accounts *accounts;
};

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0)
		continue;
}

static void *serve(void *argument)
{
	struct shard *shard = argument;
	for (wait_for(&shard->start); shard->all->work; wait_for(&shard->start)) {
		shard->all->work(shard);
		sem_post(&shard->all->done);
	}
	return NULL;
}

static void run_all(struct shards *shards, void (*work)(struct shard *shard))
{
	shards->work = work;
	for (unsigned i = 1; i < shards->count; i++)
		sem_post(&shards->shards[i].start);
	if (!work)
		return;
	work(&shards->shards[0]);
	for (unsigned i = 1; i < shards->count; i++)
		wait_for(&shards->done);
}

struct shards *shards_new(unsigned thread_count)
{
	struct shards *shards = pages_new(sizeof *shards);
	sem_init(&shards->done, 0, 0);
	for (; shards->count < LESSER(thread_count, (unsigned)MAX_SHARD_THREADS); shards->count++) {
		struct shard *shard = &shards->shards[shards->count];
		shard->all = shards;
		sem_init(&shard->start, 0, 0);
		if (shards->count && pthread_create(&shard->thread, NULL, serve, shard) != 0)
			break;
		shard->events = NEW_ARRAY(uint32_t, SHARDED_EVENTS + 1);
		shard->outcomes = NEW_ARRAY(struct outcome, SHARDED_EVENTS);
		shard->postings = NEW_ARRAY(struct posting, 2 * (size_t)SHARDED_EVENTS);
		shard->log = NEW(struct lifetime_log);
	}
	return shards;
}

void shards_free(struct shards *shards)
{
	if (!shards)
		return;
	run_all(shards, NULL);
	for (struct shard *shard = shards->shards; shard < shards->shards + shards->count; shard++) {
		if (shard != shards->shards)
			pthread_join(shard->thread, NULL);
		free(shard->events);
		free(shard->outcomes);
		free(shard->postings);
		array_free(&shard->log->rows);
		free(shard->log);
	}
	pages_free(shards, sizeof *shards);
}

static struct shard *shard_of_address(struct shards *shards, uint64_t address)
{
	return &shards->shards[live_shard_of(address) * shards->count / LIVE_SHARD_COUNT];
}

static struct movement movement_of(const struct accounts *accounts, uint64_t address, struct block block)
{
	const struct site_account *account = &accounts->sites[block.site];
	return (struct movement){ accounts_weigh(account, address, block), .site = block.site,
				  .thread = account->thread };
}

static void describe(const struct accounts *accounts, const struct event *event, struct outcome *outcome)
{
	const struct actor actor = event->reader->actor;
	struct block gone = outcome->gone_block;
	outcome->born.site = outcome->gone.site = 0;
	if (event_allocates(event)) {
		outcome->born = movement_of(accounts, event->address, event_block(event, &accounts->clock));
		outcome->born_is_sample = accounts->sites[event->site].sample_bytes;
	}
	if (!gone.site || block_is_inherited(actor.image, gone))
		return;
	outcome->gone = movement_of(accounts, event->address, gone);
	struct time_slots then = { .now_us = event->time_us, .slot = accounts->clock.slot };
	if (event->type != RECORD_RESIZING)
		outcome->gone.death =
			lifetime_key_of(gone, &then, FATE_FREED, outcome->gone.thread != actor.thread);
}

static void change_tables(struct shard *shard)
{
	const struct accounts *accounts = shard->all->accounts;
	const struct event *events = shard->all->batch->events;
	size_t count = 0;
	for (uint32_t i = 0, end = (uint32_t)(shard->all->batch->next - events); i < end; i++) {
		shard->events[count] = i;
		count += shard_of_address(shard->all, events[i].address) == shard;
	}
	for (size_t i = 0; i < count; i++) {
		const struct event *ahead = &events[shard->events[LESSER(i + LOOKAHEAD, count - 1)]];
		live_table_place(&ahead->reader->actor.image->heap, ahead->address);
		struct event event = events[shard->events[i]];
		event_change_table(&event, &accounts->clock);
		shard->outcomes[i].gone_block = event.gone;
		__builtin_prefetch(&accounts->sites[event_allocates(&event) ? event.site : event.gone.site]);
		if (i >= LOOKAHEAD)
			describe(accounts, &events[shard->events[i - LOOKAHEAD]],
				 &shard->outcomes[i - LOOKAHEAD]);
	}
	for (size_t i = count > LOOKAHEAD ? count - LOOKAHEAD : 0; i < count; i++)
		describe(accounts, &events[shard->events[i]], &shard->outcomes[i]);
	shard->next_outcome = shard->outcomes;
	shard->next_posting = shard->postings;
}

static inline void post(struct shards *shards, struct posting posting)
{
	*shards->shards[(uint64_t)(posting.movement->site * 0x9e3779b9u) * shards->count >> 32]
		 .next_posting++ = posting;
}

static void order_event(struct shards *shards, const struct event *event, const struct outcome *outcome)
{
	struct accounts *accounts = shards->accounts;
	const struct actor actor = event->reader->actor;
	const struct movement *born = &outcome->born, *gone = &outcome->gone;
	struct gauge *process = &actor.image->process->heap;
	bool counts = !actor.image->is_exiting;
	accounts->clock.now_us = event->time_us;
	accounts->time = event->time_us * NS_PER_US;
	if (event->type == RECORD_RESIZING)
		reader_begin_resize(event->reader, event->address, outcome->gone_block);
	else if (event->type == RECORD_RESIZED)
		reader_finish_resize(event->reader, event->address, event_block(event, &accounts->clock));
	shards->batch->unknown_free_count += !born->site & !outcome->gone_block.site;
	actor.image->contradiction_count += born->site && outcome->gone_block.site;

	if (gone->site) {
		bool temporary =
			accounts->threads.items[gone->thread].latest[RESOURCE_HEAP] == event->address + 1;
		post(shards, (struct posting){ gone, accounts->totals[RESOURCE_HEAP].peak_bytes, false,
					       counts, temporary });
		accounts_lower(accounts, RESOURCE_HEAP, gone->thread, process,
			       counts ? gone->amount.bytes : 0);
	}
	if (!born->site)
		return;
	block_note_birth(actor, RESOURCE_HEAP, event->address, event_block(event, &accounts->clock),
			 born->amount, outcome->born_is_sample);
	if (counts) {
		post(shards, (struct posting){ born, accounts->totals[RESOURCE_HEAP].peak_bytes, true });
		accounts_raise(accounts, RESOURCE_HEAP, born->thread, process, born->amount.bytes);
	}
}

static void change_accounts(struct shard *shard)
{
	struct site_account *sites = shard->all->accounts->sites;
	for (const struct posting *posting = shard->postings, *last = shard->next_posting - 1;
	     posting <= last; posting++) {
		__builtin_prefetch(posting[LESSER(last - posting, 2 * (ptrdiff_t)LOOKAHEAD)].movement);
		__builtin_prefetch(
			&sites[posting[LESSER(last - posting, (ptrdiff_t)LOOKAHEAD)].movement->site]);
		struct movement movement = *posting->movement;
		if (posting->holds)
			account_hold(&sites[movement.site], posting->peak_bytes, movement.amount);
		if (posting->releases)
			account_release(&sites[movement.site], posting->peak_bytes, movement.amount);
		if (!movement.death.bits)
			continue;
		movement.death.fate = posting->temporary ? FATE_TEMPORARY : FATE_FREED;
		lifetime_log_add(shard->log, movement.death, movement.amount);
	}
	lifetime_log_flush(shard->log);
}

void shards_enter(struct shards *shards, struct batch *batch, struct accounts *accounts)
{
	shards->batch = batch;
	shards->accounts = accounts;
	run_all(shards, change_tables);
	for (const struct event *event = batch->events; event < batch->next; event++) {
		const struct outcome *outcome = shard_of_address(shards, event->address)->next_outcome++;
		__builtin_prefetch((const char *)outcome + LOOKAHEAD * sizeof *outcome);
		order_event(shards, event, outcome);
	}
	run_all(shards, change_accounts);

	for (struct shard *shard = shards->shards; shard < shards->shards + shards->count; shard++) {
		ARRAY_EACH(row, &shard->log->rows)
			lifetime_log_add(&accounts->freed, row->key, row->amount);
		shard->log->rows.count = 0;
	}
}
