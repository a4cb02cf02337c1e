// Four threads each touch 4 MiB of stack and lose one block.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	THREADS = 4
};
static pthread_barrier_t all_deep;

__attribute__((noinline)) static void go_deep(void)
{
	volatile char frame[4 << 20];
	for (size_t i = 0; i < sizeof(frame); i += 4096)
		frame[i] = 1;
	pthread_barrier_wait(&all_deep);
	usleep(200000);
}

static void *work(void *unused)
{
	go_deep();
	void *volatile lost = malloc(1000);
	(void)lost;
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&all_deep, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
