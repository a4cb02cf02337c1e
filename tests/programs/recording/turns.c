/// Threads take turns of random length, some long enough to go without stamps. Each turn frees what the last
/// one allocated, so the same addresses pass from thread to thread, and the heap's peak is that of one turn.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

enum {
	THREAD_COUNT = 3,
	TURN_COUNT = 600,
	MOST_BLOCKS = 4000,
	BLOCK_BYTES = 200,
};

static sem_t turns[THREAD_COUNT];
static void *blocks[MOST_BLOCKS];
static size_t block_count;

__attribute__((noinline)) static void site_turn(size_t count)
{
	for (block_count = 0; block_count < count; block_count++)
		blocks[block_count] = malloc(BLOCK_BYTES);
}

static void *take_turns(void *argument)
{
	size_t own = (size_t)argument;
	for (size_t turn = own; turn < TURN_COUNT; turn += THREAD_COUNT) {
		sem_wait(&turns[own]);
		while (block_count)
			free(blocks[--block_count]);
		site_turn(turn == TURN_COUNT / 2 ? MOST_BLOCKS : turn * 7919 % (MOST_BLOCKS - 100));
		sem_post(&turns[(own + 1) % THREAD_COUNT]);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[THREAD_COUNT];
	for (size_t i = 0; i < THREAD_COUNT; i++)
		sem_init(&turns[i], 0, i == 0);
	for (size_t i = 0; i < THREAD_COUNT; i++)
		pthread_create(&threads[i], NULL, take_turns, (void *)i);
	for (size_t i = 0; i < THREAD_COUNT; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
