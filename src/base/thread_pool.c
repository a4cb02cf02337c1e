/// Runs the tasks of a job on several threads.
#include "base/thread_pool.h"

#include "base/clock.h"
#include "base/memory.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/// Jobs come in quick series, so a thread looks out for this long before it sleeps. That is longer
/// than most tasks.
#define SPIN_NS (400 * NS_PER_US)

/// A number for whose change threads can wait.
struct watched {
	_Atomic uint32_t value, sleeper_count;
	pthread_mutex_t mutex;
	pthread_cond_t changed;
};

struct member {
	struct thread_pool *pool;
	uint32_t number;
	pthread_t thread;
	bool is_running;
	_Atomic int cpu; ///< Where it began its last job.
};

struct thread_pool {
	uint32_t size;
	struct member *members;
	uint64_t busy_ns;
	atomic_bool is_resting, is_stopping;
	struct watched jobs_begun, jobs_ended;

	/// Only a thread that has taken a task reads these two, and the job cannot end before that task does.
	pool_task *run;
	void *context;
	_Atomic uint32_t task_count, unfinished_count;
	atomic_bool is_open[THREAD_POOL_MAX_TASKS];
};

static void watched_wait(const struct thread_pool *pool, struct watched *watched, uint32_t seen)
{
	for (uint64_t end_ns = clock_now_ns() + SPIN_NS; !pool->is_resting && clock_now_ns() < end_ns;)
		if (watched->value != seen)
			return;
	pthread_mutex_lock(&watched->mutex);
	watched->sleeper_count++;
	while (watched->value == seen)
		pthread_cond_wait(&watched->changed, &watched->mutex);
	watched->sleeper_count--;
	pthread_mutex_unlock(&watched->mutex);
}

static void watched_raise(struct watched *watched)
{
	watched->value++;
	if (!watched->sleeper_count)
		return;
	pthread_mutex_lock(&watched->mutex);
	pthread_cond_broadcast(&watched->changed);
	pthread_mutex_unlock(&watched->mutex);
}

static void try_task(struct thread_pool *pool, uint32_t task, uint32_t thread)
{
	if (!pool->is_open[task] || !atomic_exchange(&pool->is_open[task], false))
		return;
	pool->run(pool->context, task, thread);
	if (--pool->unfinished_count == 0)
		watched_raise(&pool->jobs_ended);
}

/// A thread runs its own tasks forwards and those of others backwards, so that the two seldom meet.
static void run_tasks(struct thread_pool *pool, uint32_t thread)
{
	uint32_t count = pool->task_count;
	uint32_t first = thread * count / pool->size, end = (thread + 1) * count / pool->size;
	for (uint32_t task = first; task < end; task++)
		try_task(pool, task, thread);
	for (uint32_t back = 1; back <= count - (end - first); back++)
		try_task(pool, (first + count - back) % count, thread);
}

/// On a busy machine the kernel tends to wake a thread on the processor of the one that wakes it, where the
/// two would only take turns. A thread that finds itself beside an earlier member moves to another processor.
static void move_apart(struct member *member)
{
	int own = sched_getcpu();
	member->cpu = own;
	cpu_set_t allowed, taken, wanted;
	CPU_ZERO(&taken);
	for (const struct member *other = member->pool->members; other < member; other++)
		CPU_SET((size_t)other->cpu, &taken);
	if (!CPU_ISSET((size_t)own, &taken) || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
		return;
	CPU_AND(&taken, &taken, &allowed);
	CPU_XOR(&wanted, &allowed, &taken);
	if (sched_setaffinity(0, sizeof wanted, &wanted) == 0)
		sched_setaffinity(0, sizeof allowed, &allowed);
	member->cpu = sched_getcpu();
}

static void *run_member(void *argument)
{
	struct member *member = argument;
	struct thread_pool *pool = member->pool;
	for (uint32_t seen; seen = pool->jobs_begun.value, !pool->is_stopping;) {
		move_apart(member);
		run_tasks(pool, member->number);
		watched_wait(pool, &pool->jobs_begun, seen);
	}
	return NULL;
}

struct thread_pool *thread_pool_new(uint32_t size)
{
	struct thread_pool *pool = NEW(struct thread_pool);
	pool->size = size;
	pool->jobs_begun = pool->jobs_ended =
		(struct watched){ .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };
	return pool;
}

/// The tasks of a thread that cannot be started are taken by the others.
static void start_members(struct thread_pool *pool)
{
	pool->members = NEW_ARRAY(struct member, pool->size);
	for (uint32_t number = 1; number < pool->size; number++) {
		struct member *member = &pool->members[number];
		member->pool = pool;
		member->number = number;
		member->is_running = pthread_create(&member->thread, NULL, run_member, member) == 0;
	}
}

void thread_pool_free(struct thread_pool *pool)
{
	if (!pool)
		return;
	pool->is_stopping = true;
	watched_raise(&pool->jobs_begun);
	for (uint32_t number = 1; pool->members && number < pool->size; number++)
		if (pool->members[number].is_running)
			pthread_join(pool->members[number].thread, NULL);
	free(pool->members);
	free(pool);
}

uint32_t thread_pool_size(const struct thread_pool *pool)
{
	return pool->size;
}

void thread_pool_run(struct thread_pool *pool, pool_task *run, void *context, uint32_t task_count)
{
	assert(task_count && task_count <= THREAD_POOL_MAX_TASKS);
	if (!pool->members)
		start_members(pool);
	uint64_t began_ns = clock_now_ns();
	uint32_t ended_count = pool->jobs_ended.value;
	pool->members[0].cpu = sched_getcpu();
	pool->is_resting = false;
	pool->run = run;
	pool->context = context;
	pool->task_count = pool->unfinished_count = task_count;
	for (uint32_t task = 0; task < task_count; task++)
		atomic_store_explicit(&pool->is_open[task], true, memory_order_release);
	watched_raise(&pool->jobs_begun);
	run_tasks(pool, 0);
	watched_wait(pool, &pool->jobs_ended, ended_count);
	pool->busy_ns += clock_now_ns() - began_ns;
}

void thread_pool_rest(struct thread_pool *pool)
{
	pool->is_resting = true;
}

uint64_t thread_pool_busy_ns(const struct thread_pool *pool)
{
	return pool->busy_ns;
}
