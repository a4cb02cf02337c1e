/// Runs a command much as under Yama's scope 1: PTRACE_SEIZE fails unless the last PR_SET_PTRACER named the
/// caller's process. A seccomp filter hands both calls to this process, which prints each name.
#include "snippet.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

static void *answer_calls(void *listener)
{
	for (long tracer = 0;;) {
		struct seccomp_notif call = { 0 };
		if (ioctl(*(int *)listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
			continue;
		struct seccomp_notif_resp answer = { call.id };
		char path[64];
		snprintf(path, sizeof path, "/proc/%ld/task/%u", tracer, call.pid);
		if (call.data.nr == SYS_prctl)
			dprintf(1, "%ld\n", tracer = (long)call.data.args[1]);
		else if (access(path, F_OK) == 0)
			answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		else
			answer.error = -EPERM;
		ioctl(*(int *)listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}

int main(int count, char **arguments)
{
#define ASK_IF(call, first) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), \
		BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 3), \
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)), \
		BPF_JUMP(BPF_JMP | BPF_JEQ, first, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF)
	struct sock_filter steps[] = { ASK_IF(SYS_ptrace, PTRACE_SEIZE), ASK_IF(SYS_prctl, PR_SET_PTRACER),
				       BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
	CHECK(count > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
				    &(struct sock_fprog){ sizeof steps / sizeof *steps, steps });
	CHECK(listener >= 0);
	if (fork() == 0)
		_exit(execv(arguments[1], arguments + 1));
	pthread_t thread;
	int status;
	CHECK(pthread_create(&thread, NULL, answer_calls, &listener) == 0 && wait(&status) > 0);
	return status != 0;
}
