// Forks before the agent's constructor has run. Both sides are then given the same address, the parent first.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile kept;

__attribute__((constructor)) static void probe(void)
{
	int ends[2];
	char byte = 0;
	if (pipe(ends) < 0)
		abort();
	pid_t child = fork();
	if (child == 0 && read(ends[0], &byte, 1) != 1)
		abort();
	kept = malloc(1025);
	if (child == 0)
		_exit(0);
	if (write(ends[1], &byte, 1) != 1 || waitpid(child, NULL, 0) != child)
		abort();
}
