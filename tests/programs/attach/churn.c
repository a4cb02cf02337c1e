// churn THREADS [storm]: does nothing but allocate until SIGTERM, under a storm of signals if asked.
// It aborts if errno, a register or a block is ever disturbed.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t done;

static void on_signal(int number)
{
	if (number == SIGTERM)
		done = 1;
}

__attribute__((noipa)) static void *churn(void *unused)
{
	size_t *blocks[64] = { 0 };
	double sum = 0;
	for (size_t i = 0; !done; i++) {
		size_t **slot = &blocks[i % 64];
		if (*slot && **slot != i - 64)
			abort();
		free(*slot);
		*slot = malloc(16 + i % 2000);
		**slot = i;
		*(volatile int *)&errno = EDOM;
		for (int step = 0; step < 4; step++)
			sum += 0.25;
		if (*(volatile int *)&errno != EDOM || sum != (double)(i + 1))
			abort();
	}
	return unused;
}

int main(int count, char **arguments)
{
	signal(SIGTERM, on_signal);
	signal(SIGALRM, on_signal);
	if (count > 2)
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	pthread_t threads[8];
	long extra = strtol(arguments[1], NULL, 10) - 1;
	for (long i = 0; i < extra; i++)
		pthread_create(&threads[i], NULL, churn, NULL);
	puts("0");
	fflush(stdout);
	churn(NULL);
	for (long i = 0; i < extra; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
