/// Starts the program to be profiled, and waits for it and its descendants.
#include "launch/spawn.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "base/signals.h"
#include "wire/environment.h"
#include "wire/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define AGENT_FROM_COMMAND "../lib/heaptally/libheaptally.so"
#define HANDLED_SIGNALS SIGNAL_SET(SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM)
#define LINGER_NOTICE_NS (500 * NS_PER_MS)

enum {
	STATUS_NOT_RELEASED = 125,
	MAX_NAMED_CHILDREN = 4
};

struct error *spawn_find_agent(char **path)
{
	SCOPED(memory) char *command = realpath("/proc/self/exe", NULL);
	if (!command)
		return error_from_errno(errno, "cannot find the agent without /proc/self/exe");
	SCOPED(memory)
	char *wanted =
		string_format("%.*s/" AGENT_FROM_COMMAND, (int)(strrchr(command, '/') - command), command);
	SCOPED(memory) char *agent = realpath(wanted, NULL);
	if (!agent)
		return error_from_errno(errno, "cannot find the agent at %s", wanted);
	if (strpbrk(agent, ": "))
		return error_new("the agent's path %s has a space or a colon, which LD_PRELOAD cannot hold; "
				 "move heaptally to another folder",
				 agent);
	*path = TAKE(agent);
	return NULL;
}

/// Only for a process that is about to exec: nothing is freed.
static char **program_environment(const struct spawn_request *request, enum preload_status preload_status)
{
	unsetenv(ADDRESS_VARIABLE); // Of a recording that this one runs within.
	struct injection injection = { request->agent_path,
				       string_format(ADDRESS_VARIABLE "=%s", request->address),
				       !preload_is_forbidden(preload_status) };
	size_t room = request->is_traced ? 0 : environment_room(environ, &injection);
	return room ? environment_compose(environ, &injection, memory_new(room, 1)) : environ;
}

struct error *spawn_in_place(const struct spawn_request *request, const char *path)
{
	enum preload_status preload_status = program_inspect(AT_FDCWD, path, request->agent_path);
	execvpe(request->arguments[0], request->arguments, program_environment(request, preload_status));
	return error_from_errno(errno, "cannot run %s", request->arguments[0]);
}

static bool fix_addresses(void)
{
	return personality((unsigned)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE) >= 0;
}

bool spawn_can_fix_addresses(void)
{
	unsigned old = (unsigned)personality(UINT32_MAX);
	return fix_addresses() && personality(old) >= 0;
}

static void become_program(const struct spawn_request *request, const struct spawn *spawn, int gate_fd)
{
	char **environment = program_environment(request, spawn->preload_status);
	if (request->fixes_addresses)
		fix_addresses();
	if (request->is_traced) {
		prctl(PR_SET_PTRACER, getppid()); // Where Yama allows only ancestors.
		send(gate_fd, "", 1, MSG_NOSIGNAL);
	}

	char go;
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) == 1) {
		execvpe(request->arguments[0], request->arguments, environment);
		int failure = errno;
		send(gate_fd, &failure, sizeof failure, MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RELEASED);
}

struct error *spawn_prepare(const struct spawn_request *request, struct spawn *out)
{
	*out = (struct spawn){ .gate_fd = -1, .preload_status = PRELOAD_MISSING };
	if (program_search(request->arguments[0], getenv("PATH"), out->path))
		out->preload_status = program_inspect(AT_FDCWD, out->path, request->agent_path);
	int gate[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) < 0)
		return error_from_errno(errno, "cannot make a socket");
	SCOPED(fd) int ours = gate[0], theirs = gate[1];

	// Orphans come to us, so that we can wait for daemons. With SIGCHLD ignored, nobody could be waited
	// for.
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigset_t handled = HANDLED_SIGNALS, old_mask;
	struct sigaction old_action;
	sigprocmask(SIG_BLOCK, &handled, &old_mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &old_action);
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "cannot start a process");
	if (pid == 0) {
		close(ours);
		sigaction(SIGCHLD, &old_action, NULL);
		sigprocmask(SIG_SETMASK, &old_mask, NULL);
		become_program(request, out, theirs);
	}
	close(take_fd(&theirs));
	if (request->is_traced) // It must be ready for the tracer.
		TEMP_FAILURE_RETRY(recv(ours, &(char){ 0 }, 1, 0));
	out->pid = pid;
	out->gate_fd = take_fd(&ours);
	return NULL;
}

struct error *spawn_release(struct spawn *spawn, const char *name)
{
	int failure = 0;
	send(spawn->gate_fd, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(spawn->gate_fd, &failure, sizeof failure)) == sizeof failure)
		return error_from_errno(failure, "cannot run %s", name);
	close(take_fd(&spawn->gate_fd));
	return NULL;
}

void drop_spawn(struct spawn *spawn)
{
	if (spawn->gate_fd < 0)
		return;
	shutdown(spawn->gate_fd, SHUT_RDWR);
	close(take_fd(&spawn->gate_fd));
	waitpid(spawn->pid, NULL, 0);
}

static bool was_continued(pid_t child)
{
	siginfo_t info = { 0 };
	return waitid(P_PID, (id_t)child, &info, WCONTINUED | WNOHANG) < 0 || info.si_pid;
}

/// A shell sees only the caller, and would keep waiting while the program has stopped itself, as an editor
/// does for Ctrl-Z. Without a terminal, whoever stopped the program may not know to continue the caller.
static void stop_with_program(const struct spawn *spawn, int signal)
{
	if (signal == SIGSTOP)
		return;
	SCOPED(fd) int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (terminal < 0 || was_continued(spawn->pid))
		return;
	raise(signal);
	if (!was_continued(spawn->pid))
		kill(spawn->pid, SIGCONT);
}

static void reap(const struct spawn *spawn, const struct spawn_waiting *waiting, struct spawn_end *end)
{
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
		if (WIFSTOPPED(status)) {
			if (pid == spawn->pid && end->status < 0)
				stop_with_program(spawn, WSTOPSIG(status));
			continue;
		}
		end->reaped_ignored |= pid == waiting->ignored_child;
		if (pid != spawn->pid || end->status >= 0)
			continue;
		end->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		end->died_of_ctrl_c = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
	}
}

static bool has_reached_program(const struct spawn *spawn, const struct spawn_waiting *waiting,
				const siginfo_t *info)
{
	// What the terminal sends has. An alarm was set for the program before we ran.
	if (info->si_code == SI_KERNEL)
		return info->si_signo != SIGALRM && !(info->si_signo == SIGHUP && getsid(0) == getpid());
	return waiting->broadcaster && info->si_code == SI_USER && info->si_pid == waiting->broadcaster &&
	       getpgid(spawn->pid) == getpgid(0);
}

static void list_own_children(pid_t ignored, struct pid_list *list)
{
	SCOPED(array) struct pid_list all = { 0 };
	SCOPED(dir) DIR *proc = proc_add_children(getpid(), &all) ? NULL : opendir("/proc");
	for (struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		char status[512];
		if (pid && file_peek(status, sizeof status, "/proc/%d/status", pid) &&
		    proc_field(status, "PPid:") == (uint64_t)getpid())
			array_add(&all, pid);
	}
	ARRAY_EACH(pid, &all)
		if (*pid != ignored)
			array_add(list, *pid);
}

/// "nginx (412), sleep (415) and 3 more". The caller frees it.
static char *describe_children(const struct pid_list *list)
{
	char *description = string_copy("");
	for (size_t i = 0; i < list->count && i <= MAX_NAMED_CHILDREN; i++) {
		SCOPED(memory) char *before = description;
		char name[64];
		file_peek(name, sizeof name, "/proc/%d/comm", list->items[i]);
		name[strcspn(name, "\n")] = '\0';
		description =
			i == MAX_NAMED_CHILDREN
				? string_format("%s and %zu more", before, list->count - i)
				: string_format("%s%s%s (%d)", before, i ? ", " : "", name, list->items[i]);
	}
	return description;
}

static struct spawn_end wait_for_all(const struct spawn *spawn, const struct spawn_waiting *waiting,
				     bool *saw_ctrl_c)
{
	const sigset_t handled = HANDLED_SIGNALS;
	const struct timespec notice_delay = clock_timespec(LINGER_NOTICE_NS);
	struct spawn_end end = { .status = -1 };
	for (bool reported = !waiting->lingering;;) {
		reap(spawn, waiting, &end);
		SCOPED(array) struct pid_list others = { 0 };
		if (end.status >= 0) {
			list_own_children(waiting->ignored_child, &others);
			if (!others.count)
				return end;
		}

		siginfo_t info;
		int signal = sigtimedwait(&handled, &info, others.count && !reported ? &notice_delay : NULL);
		*saw_ctrl_c |= signal == SIGINT && info.si_code == SI_KERNEL;
		if (signal < 0 && errno == EAGAIN) {
			SCOPED(memory) char *description = describe_children(&others);
			waiting->lingering(description);
			reported = true;
		} else if (signal > 0 && signal != SIGCHLD) {
			// The program may have died of this very signal, and then the descendants get their
			// time.
			end.interrupted = end.status >= 0;
			if (end.interrupted)
				return end;
			if (!has_reached_program(spawn, waiting, &info))
				kill(spawn->pid, signal);
		}
	}
}

struct spawn_end spawn_wait(const struct spawn *spawn, const struct spawn_waiting *waiting)
{
	bool saw_ctrl_c = false;
	struct spawn_end end = wait_for_all(spawn, waiting, &saw_ctrl_c);
	const sigset_t set = SIGNAL_SET(SIGINT);
	siginfo_t info;
	saw_ctrl_c |=
		sigtimedwait(&set, &info, &(struct timespec){ 0 }) == SIGINT && info.si_code == SI_KERNEL;
	end.died_of_ctrl_c &= saw_ctrl_c;
	return end;
}

void spawn_die_of_ctrl_c(void)
{
	const sigset_t set = SIGNAL_SET(SIGINT);
	fflush(NULL);
	signal(SIGINT, SIG_DFL);
	raise(SIGINT);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}
