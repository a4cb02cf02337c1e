// Threads alternate between two kinds of short sleep while the first one takes snapshots.
#include <heaptally.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <time.h>

enum {
	THREADS = 8
};
static atomic_int done, failures;

static void *doze(void *unused)
{
	prctl(PR_SET_TIMERSLACK, 1);
	while (!done) {
		failures += nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL) != 0;
		failures += pselect(0, NULL, NULL, NULL, &(struct timespec){ .tv_nsec = 20000 }, NULL) != 0;
	}
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	alarm(30);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, doze, NULL);
	for (int i = 0; i < 200; i++) {
		free(malloc(10));
		heaptally_snapshot("step");
	}
	done = 1;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%d calls failed\n", failures);
}
