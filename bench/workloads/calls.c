// Prints the nanoseconds of an open and close, of a short memcpy, and of a malloc and free, at their fastest.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	BATCHES = 10
};

static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
static void *volatile block;

static void open_and_close(void)
{
	close(open("/dev/null", O_RDONLY));
}

static void copy_bytes(void)
{
	static char from[64], to[64];
	copy(to, from, sizeof to);
}

static void allocate_and_free(void)
{
	free(block = malloc(16));
}

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double fastest_ns(void (*call)(void), int count)
{
	double best = 1e18;
	for (int batch = 0; batch < BATCHES; batch++) {
		double start = now_ns();
		for (int i = 0; i < count; i++)
			call();
		double each = (now_ns() - start) / count;
		best = each < best ? each : best;
	}
	return best;
}

int main(void)
{
	printf("%f ", fastest_ns(open_and_close, 2000));
	printf("%f ", fastest_ns(copy_bytes, 300000));
	printf("%f\n", fastest_ns(allocate_and_free, 300000));
	return 0;
}
