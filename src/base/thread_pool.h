/// A set of threads that run the tasks of one job at a time, together with the thread that owns the pool.
#pragma once

#include <stdint.h>

enum {
	THREAD_POOL_MAX_TASKS = 2048
};

struct thread_pool;

/// `thread` is below the pool's size, and no two tasks that run at once have the same.
typedef void pool_task(void *context, uint32_t task, uint32_t thread);

/// `size` counts the owner. The other threads start with the first job.
struct thread_pool *thread_pool_new(uint32_t size);
/// Accepts NULL.
void thread_pool_free(struct thread_pool *pool);
uint32_t thread_pool_size(const struct thread_pool *pool);
/// Returns when tasks 0 to `task_count` - 1 have run. Each thread prefers the same tasks in every job, which
/// keeps their data in its cache, and then takes those that no other has begun.
void thread_pool_run(struct thread_pool *pool, pool_task *run, void *context, uint32_t task_count);
/// No job will follow soon, so the other threads may sleep at once.
void thread_pool_rest(struct thread_pool *pool);
/// The time that the owner has spent in thread_pool_run().
uint64_t thread_pool_busy_ns(const struct thread_pool *pool);
