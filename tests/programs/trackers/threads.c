// Threads that are joined, detached in every way, or forgotten.
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#define NOINLINE __attribute__((noinline))

int pthread_tryjoin_np(pthread_t thread, void **result);

static sem_t detached, never;

static void *idle(void *wait)
{
	if (wait)
		sem_wait(&never);
	return NULL;
}

static void *detach_self(void *unused)
{
	pthread_detach(pthread_self());
	sem_post(&detached);
	return unused;
}

static int idle_c11(void *unused)
{
	return unused != NULL;
}

NOINLINE static void joined(void)
{
	pthread_t thread;
	for (int i = 0; i < 5; i++) {
		pthread_create(&thread, NULL, idle, NULL);
		pthread_join(thread, NULL);
	}
	thrd_create(&thread, idle_c11, NULL);
	thrd_join(thread, NULL);
}

NOINLINE static void self_detached(void)
{
	pthread_t thread;
	for (int i = 0; i < 100; i++) {
		pthread_create(&thread, NULL, detach_self, NULL);
		sem_wait(&detached);
	}
}

NOINLINE static void born_detached(void)
{
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_create(&thread, &attributes, idle, NULL);
}

NOINLINE static void forgotten(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, idle, NULL);
	pthread_create(&thread, NULL, idle, &never);
	pthread_tryjoin_np(thread, NULL);
}

int main(void)
{
	sem_init(&detached, 0, 0);
	sem_init(&never, 0, 0);
	joined();
	self_detached();
	born_detached();
	forgotten();
	return 0;
}
