// usage: confine docker|yama|gvisor COMMAND...
// Runs the command under a seccomp filter that refuses what that sandbox refuses.
//
// docker: the default profile, as far as a profiler could meet it, and no CAP_SYS_PTRACE.
// yama:   ptrace_scope 1. A filter cannot tell who descends from whom, so it asks this process.
// gvisor: the system calls that it lacks. Its /proc is not imitated.
#include "snippet.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET, action)
#define ON(call, action) LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), RETURN(action)
#define ON_ARGUMENT(call, index, test, value, action) \
	LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 3), LOAD(args[index]), \
		BPF_JUMP(BPF_JMP | (test), value, 0, 1), RETURN(action)
#define FAIL(error) (SECCOMP_RET_ERRNO | (error))
#define ALLOW SECCOMP_RET_ALLOW
#define ASK SECCOMP_RET_USER_NOTIF
#define NAMESPACES (CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)
#define INSTALL(rules, flags) install((struct sock_fprog){ sizeof(rules) / sizeof *(rules), rules }, flags)

static struct sock_filter docker[] = {
	ON_ARGUMENT(personality, 0, BPF_JEQ, 0, ALLOW),
	ON_ARGUMENT(personality, 0, BPF_JEQ, 0xffffffff, ALLOW),
	ON(personality, FAIL(EPERM)),
	ON_ARGUMENT(clone, 0, BPF_JSET, NAMESPACES, FAIL(EPERM)),
	ON(clone3, FAIL(ENOSYS)),
	ON(kcmp, FAIL(EPERM)),
	ON(pidfd_getfd, FAIL(EPERM)),
	ON(process_madvise, FAIL(EPERM)),
	ON(unshare, FAIL(EPERM)),
	ON(setns, FAIL(EPERM)),
	ON(mount, FAIL(EPERM)),
	ON(bpf, FAIL(EPERM)),
	ON(perf_event_open, FAIL(EPERM)),
	ON(userfaultfd, FAIL(EPERM)),
	ON(io_uring_setup, FAIL(EPERM)),
	ON(get_mempolicy, FAIL(EPERM)),
	ON(move_pages, FAIL(EPERM)),
	RETURN(ALLOW),
};

static struct sock_filter gvisor[] = {
	ON_ARGUMENT(madvise, 2, BPF_JEQ, MADV_WIPEONFORK, FAIL(EINVAL)),
	ON_ARGUMENT(madvise, 2, BPF_JEQ, 23, FAIL(EINVAL)), // MADV_POPULATE_WRITE
	ON(personality, FAIL(EINVAL)),
	ON(kcmp, FAIL(ENOSYS)),
	ON(pidfd_open, FAIL(ENOSYS)),
	RETURN(ALLOW),
};

static struct sock_filter yama[] = {
	ON_ARGUMENT(ptrace, 0, BPF_JEQ, PTRACE_ATTACH, ASK),
	ON_ARGUMENT(ptrace, 0, BPF_JEQ, PTRACE_SEIZE, ASK),
	ON_ARGUMENT(prctl, 0, BPF_JEQ, PR_SET_PTRACER, ASK),
	ON(process_vm_readv, ASK),
	ON(process_vm_writev, ASK),
	ON(openat, ASK),
	RETURN(ALLOW),
};

static int install(struct sock_fprog filter, unsigned flags)
{
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
	CHECK(result >= 0);
	return (int)result;
}

static int status_field(int pid, const char *key)
{
	char path[64], text[4096] = "";
	snprintf(path, sizeof path, "/proc/%d/status", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *at = read(fd, text, sizeof text - 1) > 0 ? strstr(text, key) : NULL;
	close(fd);
	return at ? (int)strtol(at + strlen(key), NULL, 10) : 0;
}

static bool descends_from(int pid, int ancestor)
{
	while (pid && pid != ancestor)
		pid = status_field(pid, "\nPPid:");
	return pid;
}

/// The last process that has called PR_SET_PTRACER, and whom it has named.
static int consenting, named_tracer;

static bool may_attach(int caller, int target_thread)
{
	int target = status_field(target_thread, "\nTgid:");
	return !target || descends_from(target, caller) ||
	       status_field(status_field(target_thread, "\nTracerPid:"), "\nTgid:") == caller ||
	       (target == consenting && descends_from(caller, named_tracer));
}

/// The process whose `mem` or `syscall` file this is, or 0.
static int guarded_process(const char *path)
{
	char *end;
	int pid = strncmp(path, "/proc/", 6) == 0 ? (int)strtol(path + 6, &end, 10) : 0;
	return pid && (!strcmp(basename(end), "mem") || !strcmp(basename(end), "syscall")) ? pid : 0;
}

/// Gives the caller a file that holds the scope, and returns its descriptor there.
static int lend_scope(int listener, uint64_t id)
{
	int file = memfd_create("ptrace_scope", 0);
	CHECK(pwrite(file, "1\n", 2, 0) == 2);
	int theirs = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD,
			   &(struct seccomp_notif_addfd){ id, 0, (unsigned)file });
	close(file);
	return theirs;
}

static void act_as_yama(int listener)
{
	for (;;) {
		struct seccomp_notif call = { 0 };
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
			continue;
		struct seccomp_notif_resp answer = { call.id };
		int number = call.data.nr, caller = status_field((int)call.pid, "\nTgid:");
		char path[64] = "";
		if (number == SYS_openat)
			process_vm_readv(caller, &(struct iovec){ path, sizeof path - 1 }, 1,
					 &(struct iovec){ (void *)call.data.args[1], sizeof path - 1 }, 1, 0);
		int target = number == SYS_openat ? guarded_process(path)
						  : (int)call.data.args[number == SYS_ptrace];
		if (number == SYS_prctl)
			consenting = caller, named_tracer = (int)call.data.args[1];
		else if (strcmp(path, "/proc/sys/kernel/yama/ptrace_scope") == 0)
			answer.val = lend_scope(listener, call.id);
		else if (!target || may_attach(caller, target))
			answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		else
			answer.error = number == SYS_openat ? -EACCES : -EPERM;
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}

static int yama_listener;
static pthread_barrier_t installed;

/// A filter binds only the thread that installs it, and what that starts.
static void *run_under_yama(void *command)
{
	yama_listener = INSTALL(yama, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	pthread_barrier_wait(&installed);
	pid_t child = fork();
	if (!child)
		_exit(execvp(*(char **)command, command));
	int status = 0;
	waitpid(child, &status, 0);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int main(int count, char **arguments)
{
	CHECK(count > 2);
	prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE); // Only root has it to lose.
	prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN);
	if (strcmp(arguments[1], "yama") == 0) {
		pthread_t thread;
		pthread_barrier_init(&installed, NULL, 2);
		CHECK(pthread_create(&thread, NULL, run_under_yama, arguments + 2) == 0);
		pthread_barrier_wait(&installed);
		act_as_yama(yama_listener);
	}
	if (strcmp(arguments[1], "docker") == 0)
		INSTALL(docker, 0);
	else
		INSTALL(gvisor, 0);
	execvp(arguments[2], arguments + 2);
	return 127;
}
