/// A library that does its work in a thread of its own, while its caller waits.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

void *fill_in_thread(size_t bytes, pthread_barrier_t *barrier);
pthread_barrier_t *barrier_new(unsigned count);

struct job {
	size_t bytes;
	pthread_barrier_t *barrier; ///< If not NULL, the allocation falls between two waits for it.
};

static void *fill(void *argument)
{
	const struct job *job = argument;
	if (job->barrier)
		pthread_barrier_wait(job->barrier);
	void *block = memset(malloc(job->bytes), 1, job->bytes);
	if (job->barrier)
		pthread_barrier_wait(job->barrier);
	return block;
}

void *fill_in_thread(size_t bytes, pthread_barrier_t *barrier)
{
	pthread_t thread;
	void *block = NULL;
	pthread_create(&thread, NULL, fill, &(struct job){ bytes, barrier });
	pthread_join(thread, &block);
	return block;
}

pthread_barrier_t *barrier_new(unsigned count)
{
	pthread_barrier_t *barrier = malloc(sizeof *barrier);
	pthread_barrier_init(barrier, NULL, count);
	return barrier;
}
