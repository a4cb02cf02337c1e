/// Allocates in steps, on several threads and in children, and prints a line with a checksum after each.
/// It ends with 3, once its input has. Usage: steady STEPS
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	THREAD_COUNT = 3,
	CALLS_PER_THREAD = 2000,
	SLOT_COUNT = 64,
	KEPT_PER_STEP_BYTES = 1000,
};

__attribute__((noinline)) static void *site_churn(void *argument)
{
	uint64_t *sum = argument, *slots[SLOT_COUNT] = { 0 };
	for (int i = 0; i < CALLS_PER_THREAD; i++) {
		uint64_t **slot = &slots[*sum >> 58];
		*sum = *sum * 6364136223846793005u + 1442695040888963407u + (*slot ? **slot : 0);
		*slot = realloc(*slot, 8 + (*sum >> 54));
		**slot = *sum;
	}
	for (int i = 0; i < SLOT_COUNT; i++)
		free(slots[i]);
	return NULL;
}

__attribute__((noinline)) static void *site_kept(void)
{
	return memset(malloc(KEPT_PER_STEP_BYTES), 1, KEPT_PER_STEP_BYTES);
}

static int run_child(int step)
{
	if (fork() == 0) {
		if (step % 2)
			execlp("true", "true", NULL);
		exit(step % 100);
	}
	int status;
	wait(&status);
	return status;
}

int main(int argc, char **argv)
{
	uint64_t sums[THREAD_COUNT] = { 1, 2, 3 };
	for (int step = 0; argc > 1 && step < strtol(argv[1], NULL, 10); step++) {
		pthread_t threads[THREAD_COUNT];
		for (int i = 0; i < THREAD_COUNT; i++)
			pthread_create(&threads[i], NULL, site_churn, &sums[i]);
		for (int i = 0; i < THREAD_COUNT; i++)
			pthread_join(threads[i], NULL);
		site_kept();
		printf("%d %lx\n", run_child(step), sums[0] ^ sums[1] ^ sums[2]);
		fflush(stdout);
	}
	while (getchar() != EOF)
		continue;
	return 3;
}
