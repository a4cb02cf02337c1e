/// Confines itself in the way that its argument names, and then allocates.
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define END(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), END(action)
#define FILTER(steps) (&(struct sock_fprog){ sizeof(steps) / sizeof *(steps), steps })

static void *volatile block;

__attribute__((noinline)) static void site_inside(void)
{
	for (int i = 0; i < 100000; i++)
		free(block = malloc(100));
}

int main(int count, char **arguments)
{
	struct sock_filter only_own[] = { NUMBER,           ON(write, ALLOW), ON(exit, ALLOW),
					  ON(brk, ALLOW),   ON(mmap, ALLOW),  ON(getrandom, ALLOW),
					  END(KILL_PROCESS) };
	struct sock_filter no_sockets[] = { NUMBER, ON(socket, TRAP), END(ALLOW) };
	struct sock_filter no_reboot[] = { NUMBER, ON(reboot, KILL_PROCESS), END(ALLOW) };
	const char *way = arguments[count - 1];
	free(block = malloc(1));
	long failed = prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
	if (!strcmp(way, "prctl"))
		failed |= prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, FILTER(only_own));
	if (!strcmp(way, "seccomp"))
		failed |= syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, FILTER(only_own));
	if (!strcmp(way, "strict") && prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT))
		return 77; // It is refused under a container's filter.
	if (!strncmp(way, "exec", 4)) {
		failed |= syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
				  strcmp(way, "exec-mild") ? FILTER(no_sockets) : FILTER(no_reboot));
		if (!failed)
			execl(arguments[0], arguments[0], "free", NULL);
		return 1;
	}
	site_inside();
	failed |= write(1, "done\n", 5) != 5;
	return (int)syscall(SYS_exit, failed != 0);
}
