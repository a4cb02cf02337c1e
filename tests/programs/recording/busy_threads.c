/* Threads allocate, resize and free each other's blocks as fast as they can, in a parent and its child.
 * Between two rounds of that, the parent holds one large block and sets a mark. It ends by SIGKILL. */
#include <heaptally.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	THREADS = 8,
	CALLS = 40000,
	SLOTS = 1000
};
static _Atomic(void *) slots[SLOTS];

static __attribute__((noinline)) void *site_new(void)
{
	return malloc(24);
}

static __attribute__((noinline)) void *site_resize(void *block)
{
	return realloc(block, 100);
}

static __attribute__((noinline)) void *site_large(void)
{
	return malloc(8 << 20);
}

static void *swap_blocks(void *seed)
{
	for (uintptr_t i = 0; i < CALLS; i++)
		free(atomic_exchange(&slots[(i * 7 + (uintptr_t)seed) % SLOTS], site_resize(site_new())));
	return NULL;
}

static void run_threads(void)
{
	pthread_t threads[THREADS];
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, swap_blocks, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

int main(void)
{
	pid_t child = fork();
	run_threads();
	if (!child)
		return 0;
	waitpid(child, NULL, 0);
	free(site_large());
	heaptally_mark("between");
	run_threads();
	raise(SIGKILL);
}
