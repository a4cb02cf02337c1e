/// Queues of jobs, through which threads hand each other work and results.
#pragma once

#include "base/array.h"

#include <pthread.h>

typedef void job_function(void *argument);

struct job {
	job_function *run;
	void *argument;
};

/// Any thread may post; one thread runs the jobs, in order. Initialise with JOB_QUEUE_EMPTY.
struct job_queue {
	pthread_mutex_t mutex;
	ARRAY(struct job) jobs;
};

#define JOB_QUEUE_EMPTY ((struct job_queue){ PTHREAD_MUTEX_INITIALIZER })

void job_queue_post(struct job_queue *queue, job_function *run, void *argument);
/// Runs what has been posted. False if there was nothing.
bool job_queue_run(struct job_queue *queue);

/// A thread that runs a queue. It starts with the first job.
struct worker;

/// With `is_low_priority` it gives way to every other thread of the machine.
struct worker *worker_new(bool is_low_priority);
/// Returns once every job has run. Nobody else may post meanwhile.
void worker_wait(struct worker *worker);
/// Waits first. Accepts NULL.
void worker_free(struct worker *worker);
void worker_post(struct worker *worker, job_function *run, void *argument);
/// Whether every job that was posted has ended.
bool worker_is_idle(struct worker *worker);
