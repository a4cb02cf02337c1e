/// Holds each thread's samples back until the kernel has reported the program's part of their call chain.
#include "open/perf/deferred.h"

#include "base/memory.h"
#include "base/units.h"

#define MAX_WAITING_BYTES (32 * MIB)

static const struct cursor no_chain = { .has_failed = true };

/// A cookie stands for one stay of one thread in the kernel, so only its latest matters.
struct deferred_thread {
	uint64_t cookie;
	ARRAY(struct perf_record) waiting; ///< They own their bodies.
	/// It is kept, because a sample may still fall between its record and the return to the program.
	struct cursor chain;
};

static size_t cost_of(const struct perf_record *record)
{
	return sizeof *record + record->body.left;
}

static void drop_thread(struct deferred_thread *thread)
{
	ARRAY_EACH(record, &thread->waiting)
		free((void *)record->body.at);
	array_free(&thread->waiting);
	free((void *)thread->chain.at);
}

void drop_perf_deferred(struct perf_deferred *deferred)
{
	ARRAY_EACH(thread, &deferred->threads)
		drop_thread(thread);
	array_free(&deferred->threads);
	map_free(&deferred->thread_of_tid);
}

static void hand_over(struct perf_deferred *deferred, const struct perf_record *record, struct cursor chain)
{
	deferred->unjoined_count += chain.has_failed;
	deferred->handle(deferred->context, record, chain);
}

static void release(struct perf_deferred *deferred, struct deferred_thread *thread)
{
	ARRAY_EACH(record, &thread->waiting) {
		hand_over(deferred, record, thread->chain);
		deferred->waiting_bytes -= cost_of(record);
		free((void *)record->body.at);
	}
	thread->waiting.count = 0;
}

static void restart(struct perf_deferred *deferred, struct deferred_thread *thread, uint64_t cookie)
{
	release(deferred, thread);
	drop_thread(thread);
	*thread = (struct deferred_thread){ cookie, .chain = no_chain };
}

static struct deferred_thread *thread_at(struct perf_deferred *deferred, int32_t tid, uint64_t cookie)
{
	uint32_t number = map_get(&deferred->thread_of_tid, (uint32_t)tid);
	if (!number) {
		number = 1 + (uint32_t)array_add(&deferred->threads, { cookie, .chain = no_chain });
		map_put(&deferred->thread_of_tid, (uint32_t)tid, number);
	}
	struct deferred_thread *thread = &deferred->threads.items[number - 1];
	if (thread->cookie != cookie)
		restart(deferred, thread, cookie);
	return thread;
}

void perf_deferred_add_sample(struct perf_deferred *deferred, const struct perf_record *record,
			      const struct perf_sample *sample)
{
	struct deferred_thread *thread = thread_at(deferred, sample->tid, sample->cookie);
	if (!thread->chain.has_failed || deferred->waiting_bytes > MAX_WAITING_BYTES) {
		hand_over(deferred, record, thread->chain);
		return;
	}
	struct perf_record copy = *record;
	copy.body.at = memory_copy(record->body.at, record->body.left);
	array_add(&thread->waiting, copy);
	deferred->waiting_bytes += cost_of(record);
}

void perf_deferred_add_chain(struct perf_deferred *deferred, int32_t tid, struct cursor body)
{
	uint64_t cookie = cursor_u64(&body);
	struct cursor chain = cursor_take(&body, cursor_u64(&body), sizeof(uint64_t));
	if (!chain.left)
		return;
	struct deferred_thread *thread = thread_at(deferred, tid, cookie);
	free((void *)thread->chain.at);
	thread->chain = (struct cursor){ memory_copy(chain.at, chain.left), chain.left };
	release(deferred, thread);
}

void perf_deferred_end_thread(struct perf_deferred *deferred, int32_t tid)
{
	uint32_t number = map_get(&deferred->thread_of_tid, (uint32_t)tid);
	if (number)
		restart(deferred, &deferred->threads.items[number - 1], 0);
}

void perf_deferred_finish(struct perf_deferred *deferred)
{
	ARRAY_EACH(thread, &deferred->threads)
		release(deferred, thread);
}
