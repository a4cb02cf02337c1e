/// Known figures at three places, one of them recursive, and one with a name that could pass for syntax.
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile kept;

NOINLINE static void churn(int depth)
{
	if (depth)
		churn(depth - 1);
	free(malloc(100));
}

NOINLINE static void *hold(void)
{
	return malloc(300000);
}

#line 1 "=cmd|'<b>&\"#1;\\.c"
NOINLINE static void leak(void)
{
	kept = malloc(5000);
}

int main(void)
{
	leak();
	churn(9);
	void *held = hold();
	usleep(50000);
	free(held);
	usleep(50000);
}
