// Starts itself with an environment of its own, through a function that came with glibc 2.39.
#define _GNU_SOURCE
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

int pidfd_spawn(int *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *,
		char *const[], char *const[]);

char *volatile kept;

__attribute__((noinline)) static void child_work(void)
{
	kept = memset(malloc(50 << 20), 1, 50 << 20);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		child_work();
		return 0;
	}
	int child;
	siginfo_t end;
	return pidfd_spawn(&child, argv[0], NULL, NULL, (char *[]){ argv[0], "child", NULL },
			   (char *[]){ NULL }) ||
	       waitid(P_PIDFD, child, &end, WEXITED);
}
