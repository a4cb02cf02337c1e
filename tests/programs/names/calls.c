#include <stdlib.h>

void mark(void);

static volatile int last_count;

static inline __attribute__((always_inline)) void inner(void)
{
	mark(); // in inner
}

static inline __attribute__((always_inline)) void middle(void)
{
	inner(); // in middle
}

// gcc makes a clone of this for the constant, and moves the unlikely part away.
static __attribute__((noinline)) int cloned(int count, int limit)
{
	if (count > limit) {
		mark(); // in cloned
		abort();
	}
	last_count = count; // Or clang would merge the two calls.
	middle(); // in cloned
	return count;
}

int main(int argc, char **argv)
{
	(void)argv;
	mark(); // in main
	return cloned(argc, 100) - 1;
}
