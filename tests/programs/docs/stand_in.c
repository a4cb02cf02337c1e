/// Plays every program that the manual's commands name, with the marks and functions that they ask for.
#include <heaptally.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) void *pool_get(size_t bytes)
{
	return malloc(bytes);
}

__attribute__((noinline)) void pool_put(void *block)
{
	free(block);
}

__attribute__((noinline)) static void parse(void)
{
	kept = memset(pool_get(1 << 20), 1, 1 << 20);
}

/// Plays a process that is already running, until its input ends.
static void keep_running(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	puts("ready");
	fflush(stdout);
	getchar();
}

int main(void)
{
	heaptally_mark("before");
	heaptally_enter_context("job");
	parse();
	heaptally_leave_context();
	heaptally_snapshot("loaded");
	usleep(70 * 1000); // The longest window that is shown, with milliseconds for seconds.
	heaptally_mark("after");
	if (getenv("STAND_IN_KEEPS_RUNNING"))
		keep_running();
	pool_put(kept);
	return 0;
}
