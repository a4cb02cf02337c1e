// Makes a child in each way that libc offers. Every child allocates 100 bytes at site_child.
#include "snippet.h"

#include <sched.h>

SITE static int site_child(void *unused)
{
	(void)unused;
	CHECK(malloc(100));
	_exit(0);
}

static void finish(long child)
{
	if (!child)
		site_child(NULL);
	int status;
	CHECK(child > 0 && waitpid((pid_t)child, &status, 0) == child && status == 0);
}

int main(void)
{
	_Alignas(16) char stack[1 << 17];
	CHECK(malloc(1));
	finish(fork());
	pid_t (*bare_fork)(void) = dlsym(RTLD_DEFAULT, "_Fork");
	finish(bare_fork ? bare_fork() : fork());
	finish(syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L));
	finish(clone(site_child, stack + sizeof stack, SIGCHLD, NULL));
	return 0;
}
