/// Plays every program that the manual's commands name, with the marks and functions that they ask for.
#include <heaptally.h>
#include <stdlib.h>
#include <string.h>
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

int main(void)
{
	heaptally_mark("before");
	heaptally_enter_context("job");
	parse();
	heaptally_leave_context();
	heaptally_snapshot("loaded");
	usleep(70 * 1000); // The longest window that is shown, with milliseconds for seconds.
	heaptally_mark("after");
	pool_put(kept);
	return 0;
}
