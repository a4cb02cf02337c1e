/// Prints the nanoseconds that a malloc and its free take, in the fastest of several batches.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	BATCHES = 20,
	PAIRS_PER_BATCH = 1000000
};

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	double fastest = 0;
	for (int batch = 0; batch < BATCHES; batch++) {
		double start = now_ns();
		for (int i = 0; i < PAIRS_PER_BATCH; i++) {
			void *volatile block = malloc(16);
			free(block);
		}
		double taken = now_ns() - start;
		if (!batch || taken < fastest)
			fastest = taken;
	}
	printf("%.2f\n", fastest / PAIRS_PER_BATCH);
	return 0;
}
