/// A signal handler forks, often while the allocator is at work, and the child returns from the handler.
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t is_child, fork_count, failure_count;
static void *volatile block;

static void handle(int number)
{
	(void)number;
	int status = 0;
	pid_t child = FORK();
	if (child)
		waitpid(child, &status, 0);
	is_child = !child;
	failure_count += status != 0;
	fork_count++;
}

int main(void)
{
	signal(SIGPROF, handle);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	while (fork_count < 30 && !is_child)
		free(block = malloc(100));
	_exit(!is_child && failure_count);
}
