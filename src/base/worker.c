/// Job queues and the worker threads that serve them.
#include "base/worker.h"

#include "base/memory.h"
#include "base/scope.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

struct worker {
	struct job_queue queue;
	sem_t wakeups;
	pthread_t thread;
	atomic_bool started, stopping;
	bool has_thread, is_low_priority;
	atomic_size_t pending;
};

void job_queue_post(struct job_queue *queue, job_function *run, void *argument)
{
	pthread_mutex_lock(&queue->mutex);
	array_add(&queue->jobs, { run, argument });
	pthread_mutex_unlock(&queue->mutex);
}

static size_t run_jobs(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->mutex);
	SCOPED(array) __typeof__(queue->jobs) jobs = queue->jobs;
	queue->jobs = (__typeof__(queue->jobs)){ 0 };
	pthread_mutex_unlock(&queue->mutex);
	ARRAY_EACH(job, &jobs)
		job->run(job->argument);
	return jobs.count;
}

bool job_queue_run(struct job_queue *queue)
{
	return run_jobs(queue) > 0;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	if (worker->is_low_priority)
		setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), 10);
	while (!worker->stopping) {
		sem_wait(&worker->wakeups);
		worker->pending -= run_jobs(&worker->queue);
	}
	return NULL;
}

struct worker *worker_new(bool is_low_priority)
{
	struct worker *worker = NEW(struct worker);
	worker->queue = JOB_QUEUE_EMPTY;
	worker->is_low_priority = is_low_priority;
	sem_init(&worker->wakeups, 0, 0);
	return worker;
}

void worker_post(struct worker *worker, job_function *run, void *argument)
{
	if (!atomic_exchange(&worker->started, true))
		worker->has_thread = pthread_create(&worker->thread, NULL, work, worker) == 0;
	worker->pending++;
	job_queue_post(&worker->queue, run, argument);
	sem_post(&worker->wakeups); // If no thread could be started, the jobs wait for worker_wait().
}

bool worker_is_idle(struct worker *worker)
{
	return !worker->pending;
}

void worker_wait(struct worker *worker)
{
	worker->stopping = true;
	sem_post(&worker->wakeups);
	if (worker->has_thread)
		pthread_join(worker->thread, NULL);
	while (job_queue_run(&worker->queue))
		continue;
	worker->pending = 0;
	worker->started = worker->stopping = worker->has_thread = false;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	worker_wait(worker);
	sem_destroy(&worker->wakeups);
	free(worker);
}
