/// Starts itself again in the way that its argument names, with an empty environment.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (strcmp(argv[1], name) == 0)

static void *volatile kept;

__attribute__((noinline)) static int site_child(void)
{
	kept = malloc(123);
	return 0;
}

static int wait_for_child(void)
{
	int status;
	return waitpid(-1, &status, __WALL) > 0 && status == 0 ? 0 : 1;
}

int main(int argc, char **argv)
{
	if (argc == 1)
		return site_child();
	char *self = argv[0], *arguments[] = { self, NULL }, *none[] = { NULL };
	pid_t child;
	clearenv();
	if (IS("execl"))
		execl(self, self, NULL);
	if (IS("execlp"))
		execlp(self, self, NULL);
	if (IS("execle"))
		execle(self, self, NULL, none);
	if (IS("execv"))
		execv(self, arguments);
	if (IS("execvp"))
		execvp(self, arguments);
	if (IS("execvpe"))
		execvpe(self, arguments, none);
	if (IS("fexecve"))
		fexecve(open(self, O_RDONLY), arguments, none);
	if (IS("execveat"))
		execveat(AT_FDCWD, self, arguments, none, 0);
	if (IS("posix_spawn"))
		return posix_spawn(&child, self, NULL, NULL, arguments, NULL) || wait_for_child();
	if (IS("posix_spawnp"))
		return posix_spawnp(NULL, self, NULL, NULL, arguments, none) || wait_for_child();
	if (IS("system"))
		return system(self); // NOLINT(cert-env33-c)
	if (IS("popen"))
		return pclose(popen(self, "r")); // NOLINT(cert-env33-c)
	if (IS("clone"))
		return syscall(SYS_clone, 0, 0, 0, 0, 0) ? wait_for_child() : site_child();
	if (IS("_Fork"))
		return _Fork() ? wait_for_child() : site_child();
	if (IS("daemon"))
		return daemon(0, 0) || site_child();
	return 1;
}
