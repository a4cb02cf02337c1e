/* Threads swap blocks through shared slots, so most frees happen on another thread.
 * Usage: handoff THREADS ROUNDS */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	SLOTS = 1 << 14,
	MAX_THREADS = 256
};
static _Atomic(void *) slots[SLOTS];
static long rounds;

static void *swap_blocks(void *seed)
{
	uint64_t state = (uintptr_t)seed * 0x9e3779b97f4a7c15u + 1;
	for (long i = 0; i < rounds; i++) {
		state = state * 6364136223846793005u + 1442695040888963407u;
		size_t size = 16 + (state >> 56);
		void *block = memset(malloc(size), 1, size);
		free(atomic_exchange(&slots[(state >> 32) % SLOTS], block));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? atol(argv[1]) : 0;
	if (count < 1 || count > MAX_THREADS)
		return fputs("usage: handoff THREADS ROUNDS\n", stderr), 2;
	rounds = atol(argv[2]);
	pthread_t threads[MAX_THREADS];
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, swap_blocks, (void *)i);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", count * rounds);
}
