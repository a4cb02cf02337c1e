#include "collect/shards.h"

#include "base/memory.h"
#include "collect/reader.h"

#include <pthread.h>
#include <semaphore.h>

enum {
	LOOKAHEAD = 8
};

/// What the pass in order needs of an event's accounts, so that it need not touch them.
struct weights {
	struct amount born, gone;
	uint32_t born_thread, gone_thread;
	bool born_is_sample;
};

/// One change of one account.
struct posting {
	uint32_t site;
	bool holds, releases;
	uint64_t peak_bytes; ///< The record as of just before it.
	struct amount amount;
	union death_key death; ///< 0 for none.
};

struct shard {
	_Alignas(128) struct shards *all;
	pthread_t thread;
	sem_t start;
	ARRAY(uint32_t) events; ///< Those whose addresses are this shard's.
	ARRAY(struct posting) postings; ///< Those whose sites are.
	struct death_log *log;
};

struct shards {
	struct shard shards[MAX_SHARD_THREADS];
	unsigned count;
	sem_t done;
	void (*work)(struct shard *shard); ///< NULL ends the threads.
	struct batch *batch;
	struct books *books;
	struct weights *weights;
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
	shards->weights = NEW_ARRAY(struct weights, SHARDED_EVENTS);
	for (; shards->count < LESSER(thread_count, (unsigned)MAX_SHARD_THREADS); shards->count++) {
		struct shard *shard = &shards->shards[shards->count];
		shard->all = shards;
		sem_init(&shard->start, 0, 0);
		if (shards->count && pthread_create(&shard->thread, NULL, serve, shard) != 0)
			break;
		shard->log = NEW(struct death_log);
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
		array_free(&shard->events);
		array_free(&shard->postings);
		array_free(&shard->log->rows);
		free(shard->log);
	}
	free(shards->weights);
	pages_free(shards, sizeof *shards);
}

static void change_tables(struct shard *shard)
{
	const struct books *books = shard->all->books;
	struct event *events = shard->all->batch->events;
	for (size_t i = 0; i < shard->events.count; i++) {
		const struct event *ahead =
			&events[shard->events.items[LESSER(i + LOOKAHEAD, shard->events.count - 1)]];
		live_table_place(&ahead->reader->actor.image->heap, ahead->address);
		event_change_table(&events[shard->events.items[i]], &books->calendar);
	}
	ARRAY_EACH(index, &shard->events) {
		const struct event *event = &events[*index];
		const struct account *born = &books->accounts[event_allocates(event) ? event->site : 0];
		const struct account *gone = &books->accounts[event->gone.site];
		shard->all->weights[*index] =
			(struct weights){ books_weigh(born, event->address,
						      event_block(event, &books->calendar)),
					  books_weigh(gone, event->address, event->gone), born->thread,
					  gone->thread, born->sample_bytes != 0 };
	}
}

static void post(struct shards *shards, struct posting posting)
{
	array_add(&shards->shards[(uint64_t)(posting.site * 0x9e3779b9u) * shards->count >> 32].postings,
		  posting);
}

static void order_departure(struct shards *shards, const struct event *event, const struct weights *weights,
			    bool buries)
{
	struct books *books = shards->books;
	const struct actor actor = event->reader->actor;
	if (block_is_inherited(actor.image, event->gone))
		return;
	struct posting posting = { event->gone.site, false, !actor.image->left,
				   books->totals[RESOURCE_HEAP].peak_bytes, weights->gone };
	if (posting.releases)
		books_lower(books, RESOURCE_HEAP, weights->gone_thread, &actor.image->member->heap,
			    weights->gone.bytes);
	if (buries)
		posting.death =
			block_death(actor, RESOURCE_HEAP, event->address, event->gone, weights->gone_thread);
	post(shards, posting);
}

static void order_event(struct shards *shards, const struct event *event, const struct weights *weights)
{
	struct books *books = shards->books;
	const struct actor actor = event->reader->actor;
	books->calendar.now_us = event->time_us;
	books->time = event->time_us * NS_PER_US;
	if (!event_allocates(event)) {
		if (event->type == RECORD_RESIZING)
			reader_begin_resize(event->reader, event->address, event->gone);
		shards->batch->unknown_free_count += !event->gone.site;
		if (event->gone.site)
			order_departure(shards, event, weights, event->type == RECORD_FREE);
		return;
	}

	struct block block = event_block(event, &books->calendar);
	if (event->type == RECORD_RESIZED)
		reader_finish_resize(event->reader, event->address, block);
	if (event->gone.site) {
		actor.image->contradiction_count++;
		order_departure(shards, event, weights, true);
	}
	block_note_birth(actor, RESOURCE_HEAP, event->address, block, weights->born, weights->born_is_sample);
	if (actor.image->left)
		return;
	post(shards, (struct posting){ event->site, true, false, books->totals[RESOURCE_HEAP].peak_bytes,
				       weights->born });
	books_raise(books, RESOURCE_HEAP, weights->born_thread, &actor.image->member->heap,
		    weights->born.bytes);
}

static void change_accounts(struct shard *shard)
{
	struct account *accounts = shard->all->books->accounts;
	for (size_t i = 0; i < shard->postings.count; i++) {
		const struct posting *posting = &shard->postings.items[i];
		__builtin_prefetch(
			&accounts[shard->postings.items[LESSER(i + LOOKAHEAD, shard->postings.count - 1)]
					  .site]);
		if (posting->holds)
			account_hold(&accounts[posting->site], posting->peak_bytes, posting->amount);
		if (posting->releases)
			account_release(&accounts[posting->site], posting->peak_bytes, posting->amount);
		if (posting->death.bits)
			death_log_add(shard->log, posting->death, posting->amount);
	}
	death_log_flush(shard->log);
	shard->postings.count = shard->events.count = 0;
}

void shards_enter(struct shards *shards, struct batch *batch, struct books *books)
{
	shards->batch = batch;
	shards->books = books;
	uint32_t count = (uint32_t)(batch->next - batch->events);
	for (uint32_t i = 0; i < count; i++)
		array_add(&shards->shards[live_shard_of(batch->events[i].address) * shards->count /
					  LIVE_SHARD_COUNT]
				   .events,
			  i);
	run_all(shards, change_tables);
	for (uint32_t i = 0; i < count; i++)
		order_event(shards, &batch->events[i], &shards->weights[i]);
	run_all(shards, change_accounts);

	for (struct shard *shard = shards->shards; shard < shards->shards + shards->count; shard++) {
		ARRAY_EACH(row, &shard->log->rows)
			death_log_add(&books->log, row->key, row->amount);
		shard->log->rows.count = 0;
	}
}
