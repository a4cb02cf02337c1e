/// Follows a process tree with ptrace, for --pages.
#include "launch/trace/tracer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "launch/trace/call_info.h"
#include "launch/trace/tracee.h"
#include "wire/system.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

/// How long a measurement waits for other threads' releases to finish. One may be waiting for us in turn.
#define SETTLE_LIMIT_NS (250 * NS_PER_MS)
#define SETTLE_POLL_NS (20 * NS_PER_US)
#define NO_CALL UINT64_MAX

enum {
	SYSCALL_STOP = SIGTRAP | 0x80,
	MAX_COMMAND_BYTES = 4096,
};

struct tracer {
	struct trace_observer observer;
	ARRAY(struct tracee *) tracees;
	struct map index; ///< From a thread's id to one more than its place in `tracees`.
	uint32_t last_space;
	uint32_t native_calls; ///< The AUDIT_ARCH_ of our own system calls.
	size_t unsettling_count, waiting_count;
	uint64_t waiting_since_ns;

	// For the start.
	int32_t root;
	struct error *refusal;
	sem_t started;
};

static struct tracee *find_tracee(const struct tracer *tracer, int32_t tid)
{
	uint32_t place = map_get(&tracer->index, (uint64_t)tid);
	return place ? tracer->tracees.items[place - 1] : NULL;
}

static struct tracee *add_tracee(struct tracer *tracer, int32_t tid)
{
	struct tracee *tracee = NEW(struct tracee);
	*tracee = (struct tracee){ .tid = tid, .call = NO_CALL };
	map_put(&tracer->index, (uint64_t)tid, (uint32_t)array_add(&tracer->tracees, tracee) + 1);
	return tracee;
}

static void join_process(struct tracee *tracee, struct traced_process *process)
{
	tracee->process = process;
	process->thread_count++;
	process->running_count++;
}

static struct traced_process *new_process(struct tracer *tracer, int32_t pid)
{
	struct traced_process *process = NEW(struct traced_process);
	*process = (struct traced_process){ .pid = pid,
					    .space = ++tracer->last_space,
					    .stacks = remote_stacks_new(pid, &tracer->observer),
					    .observer = &tracer->observer };
	return process;
}

/// The thread has moved on from whatever it was doing.
static void settle(struct tracer *tracer, struct tracee *tracee)
{
	tracer->unsettling_count -= tracee->is_changing_pages;
	tracer->waiting_count -= tracee->is_waiting;
	tracee->is_changing_pages = tracee->is_waiting = false;
}

static void remove_tracee(struct tracer *tracer, struct tracee *tracee)
{
	settle(tracer, tracee);
	uint32_t place = map_get(&tracer->index, (uint64_t)tracee->tid);
	struct tracee *last = tracer->tracees.items[--tracer->tracees.count];
	tracer->tracees.items[place - 1] = last;
	map_put(&tracer->index, (uint64_t)last->tid, place);
	map_remove(&tracer->index, (uint64_t)tracee->tid);

	struct traced_process *process = tracee->process;
	if (process)
		process->running_count -= !tracee->is_exiting;
	if (process && !--process->thread_count) {
		remote_stacks_free(process->stacks);
		free(process);
	}
	free(tracee);
}

/// This fails only for a thread that has been killed meanwhile, and its death is reported anyway.
static void resume(const struct tracee *tracee, int signal)
{
	ptrace(PTRACE_SYSCALL, tracee->tid, NULL, (long)signal);
}

static void resume_page_change(struct tracer *tracer, struct tracee *tracee)
{
	// Any call of a foreign program may release pages, but most of the slow ones only wait.
	tracee->is_changing_pages = !tracee->is_foreign;
	tracer->unsettling_count += tracee->is_changing_pages;
	resume(tracee, 0);
}

static void await_measurement(struct tracer *tracer, struct tracee *tracee)
{
	tracee->is_waiting = true;
	if (!tracer->waiting_count++)
		tracer->waiting_since_ns = clock_now_ns();
}

/// Measures the tree on behalf of the threads that wait for it, and lets them go on.
static void measure(struct tracer *tracer)
{
	SCOPED(array) ARRAY(struct traced_space) spaces = { 0 };
	SCOPED(map) struct map listed = { 0 };
	ARRAY_EACH(entry, &tracer->tracees) {
		const struct tracee *tracee = *entry;
		const struct traced_process *process = tracee->process;
		if (!process || !process->has_program || (tracee->is_exiting && !tracee->is_waiting))
			continue;
		struct traced_space space = { process->pid, tracee->tid };
		uint32_t place = map_get(&listed, process->space);
		if (!place)
			map_put(&listed, process->space, (uint32_t)array_add(&spaces, space) + 1);
	}
	ARRAY_EACH(entry, &tracer->tracees)
		if ((*entry)->is_waiting)
			tracer->observer.measure(tracer->observer.context, spaces.items, spaces.count,
						 (*entry)->process->pid, call_release_bytes(*entry),
						 (*entry)->is_exiting);
	ARRAY_EACH(entry, &tracer->tracees) {
		if (!(*entry)->is_waiting)
			continue;
		settle(tracer, *entry);
		if (!(*entry)->is_exiting)
			call_begin(*entry);
		resume_page_change(tracer, *entry);
	}
}

static void on_call(struct tracer *tracer, struct tracee *tracee)
{
	struct call_info info;
	if (!tracee->process->has_program || !call_info_read(tracee->tid, &info)) {
		resume(tracee, 0);
		return;
	}
	if (info.op != CALL_INFO_ENTRY) {
		if (info.op == CALL_INFO_EXIT && !info.exit.is_error)
			call_end(tracee, (uint64_t)info.exit.rval);
		tracee->call = NO_CALL;
		resume(tracee, 0);
		return;
	}
	tracee->call = info.entry.nr;
	tracee->is_foreign = info.arch != tracer->native_calls;
	memcpy(tracee->arguments, info.entry.args, sizeof tracee->arguments);
	enum call_effect effect = call_effect(tracee);
	if (effect == CALL_RELEASES) {
		await_measurement(tracer, tracee);
		return;
	}
	call_begin(tracee);
	effect == CALL_SHARES ? resume_page_change(tracer, tracee) : resume(tracee, 0);
}

/// A stop for job control must last, yet end with SIGCONT as it would without us.
static void on_pause(const struct tracee *tracee, int signal)
{
	if (signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
		ptrace(PTRACE_LISTEN, tracee->tid, NULL, NULL);
	else
		resume(tracee, 0);
}

static int32_t event_thread(const struct tracee *tracee)
{
	unsigned long tid = 0;
	ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &tid);
	return (int32_t)tid;
}

static void adopt(struct tracer *tracer, struct tracee *child, struct traced_process *parent, uint64_t flags)
{
	struct traced_process *process = flags & CLONE_THREAD ? parent : new_process(tracer, child->tid);
	join_process(child, process);
	if (process != parent) {
		process->has_program = true;
		process->program_break = parent->program_break;
		process->space = flags & CLONE_VM ? parent->space : process->space;
		traced_process_report(process, (struct trace_event){ TRACE_FORK, .value = parent->pid });
	}
	if (child->early_status)
		on_pause(child, WSTOPSIG(child->early_status));
}

static void on_clone(struct tracer *tracer, struct tracee *parent, int event)
{
	int32_t tid = event_thread(parent);
	struct tracee *child = find_tracee(tracer, tid);
	siginfo_t info;
	// A child that was killed at once may have been reported dead already.
	if (!child && tid && waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
		child = add_tracee(tracer, tid);
	if (child && !child->process)
		adopt(tracer, child, parent->process, call_clone_flags(parent, event, tid));
	resume(parent, 0);
}

/// A creator that is killed in the act never reports its child, which must not wait for that for ever.
static void adopt_orphans(struct tracer *tracer, struct traced_process *parent)
{
	ARRAY_EACH(entry, &tracer->tracees) {
		if ((*entry)->process)
			continue;
		ARRAY_EACH(other, &tracer->tracees)
			if ((*other)->is_changing_pages && !(*other)->is_exiting)
				return; // It may be this one's.
		bool is_thread = SYSTEM(tgkill, parent->pid, (*entry)->tid, 0) == 0;
		adopt(tracer, *entry, parent, is_thread ? CLONE_THREAD : 0);
	}
}

static bool loses_privilege(const char *executable)
{
	struct stat file;
	if (geteuid() == 0 || stat(executable, &file) < 0)
		return false;
	return (file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
	       (file.st_mode & S_ISGID && file.st_gid != getegid()) ||
	       getxattr(executable, "security.capability", NULL, 0) > 0;
}

static void report_program(struct traced_process *process)
{
	SCOPED(memory)
	char *link = string_format("/proc/%d/exe", process->pid),
	     *list = string_format("/proc/%d/cmdline", process->pid);
	char path[PATH_MAX] = "", arguments[MAX_COMMAND_BYTES];
	SCOPED(fd) int fd = open(list, O_RDONLY | O_CLOEXEC);
	ssize_t bytes = read(fd, arguments, sizeof arguments);
	if (readlink(link, path, sizeof path - 1) < 0)
		file_peek(path, sizeof path, "/proc/%d/comm", process->pid);
	traced_process_report(process, (struct trace_event){ TRACE_EXEC, .text = path, .data = arguments,
							     .data_bytes = (size_t)GREATER(bytes, 0) });
	if (loses_privilege(link))
		traced_process_gap(process, GAP_PRIVILEGED);
}

static void on_exec(struct tracer *tracer, struct tracee *tracee)
{
	struct traced_process *process = tracee->process;
	// The thread that called exec has taken over the id of the first.
	struct tracee *caller = find_tracee(tracer, event_thread(tracee));
	if (caller && caller != tracee)
		remove_tracee(tracer, caller);
	process->running_count += tracee->is_exiting;
	*tracee = (struct tracee){ .tid = tracee->tid, .process = process, .call = NO_CALL };

	remote_stacks_free(process->stacks);
	process->stacks = remote_stacks_new(process->pid, &tracer->observer);
	process->space = ++tracer->last_space;
	process->program_break = process->reported_gaps = 0;
	process->has_program = true;
	report_program(process);
	resume(tracee, 0);
}

/// The memory goes with the last thread.
static void on_exiting(struct tracer *tracer, struct tracee *tracee)
{
	struct traced_process *process = tracee->process;
	process->running_count -= !tracee->is_exiting;
	tracee->is_exiting = true;
	tracee->is_foreign = false;
	if (!process->running_count && process->has_program)
		await_measurement(tracer, tracee);
	else
		resume(tracee, 0);
}

static void on_exit_status(struct tracer *tracer, struct tracee *tracee, int status)
{
	struct traced_process *process = tracee->process;
	settle(tracer, tracee);
	if (process)
		adopt_orphans(tracer, process);
	if (process && !tracee->is_exiting && process->running_count == 1 && process->thread_count == 1)
		traced_process_gap(process, GAP_SUDDEN_END);
	if (process && tracee->tid == process->pid)
		traced_process_report(
			process, (struct trace_event){ TRACE_EXIT, .value = WIFSIGNALED(status)
										    ? 128 + WTERMSIG(status)
										    : WEXITSTATUS(status) });
	remove_tracee(tracer, tracee);
}

static void on_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);
	settle(tracer, tracee);
	if (!tracee->process && event == PTRACE_EVENT_STOP)
		tracee->early_status = status;
	else if (!tracee->process)
		resume(tracee, 0);
	else if (signal == SYSCALL_STOP)
		on_call(tracer, tracee);
	else if (event == PTRACE_EVENT_STOP)
		on_pause(tracee, signal);
	else if (event == PTRACE_EVENT_EXEC)
		on_exec(tracer, tracee);
	else if (event == PTRACE_EVENT_EXIT)
		on_exiting(tracer, tracee);
	else if (event)
		on_clone(tracer, tracee, event);
	else
		resume(tracee, signal);
}

static void follow(struct tracer *tracer)
{
	for (;;) {
		// While pages are changing hands, their shares would add up to too much or too little.
		if (tracer->waiting_count && (!tracer->unsettling_count ||
					      clock_now_ns() - tracer->waiting_since_ns > SETTLE_LIMIT_NS))
			measure(tracer);
		int status;
		pid_t tid =
			waitpid(-1, &status, __WALL | __WNOTHREAD | (tracer->waiting_count ? WNOHANG : 0));
		if (tid < 0 && errno != EINTR)
			return;
		if (tid <= 0) {
			nanosleep((struct timespec[]){ clock_timespec(SETTLE_POLL_NS) }, NULL);
			continue;
		}
		struct tracee *tracee = find_tracee(tracer, tid);
		if (WIFSTOPPED(status))
			on_stop(tracer, tracee ? tracee : add_tracee(tracer, tid), status);
		else if (tracee)
			on_exit_status(tracer, tracee, status);
	}
}

static struct error *explain_refusal(int number)
{
	char text[4096];
	const char *cause = "a container's seccomp filter or a security module forbids it; in Docker, add "
			    "--cap-add SYS_PTRACE";
	if (file_peek(text, sizeof text, "/proc/sys/kernel/yama/ptrace_scope") && text[0] >= '2')
		cause = "the setting kernel.yama.ptrace_scope is above 1";
	if (file_peek(text, sizeof text, "/proc/%d/status", getppid()) && !strstr(text, "\nTracerPid:\t0\n"))
		cause = "heaptally is itself being traced, and a process can have only one tracer";
	return error_new("--pages needs ptrace, which is denied here (%s): %s. The command was not started; "
			 "without --pages, no ptrace is needed",
			 strerror(number), cause);
}

static struct error *seize(struct tracer *tracer)
{
	const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
	int status;
	if (ptrace(PTRACE_SEIZE, tracer->root, NULL, options) < 0 ||
	    ptrace(PTRACE_INTERRUPT, tracer->root, NULL, NULL) < 0 ||
	    waitpid(tracer->root, &status, __WALL) < 0)
		return explain_refusal(errno);
	struct call_info info;
	if (!call_info_read(tracer->root, &info))
		return error_new("--pages needs Linux 5.3 or later. The command was not started");
	tracer->native_calls = info.arch;
	struct tracee *root = add_tracee(tracer, tracer->root);
	join_process(root, new_process(tracer, tracer->root));
	on_stop(tracer, root, status);
	return NULL;
}

/// Every request must come from the thread that attached.
static void *trace(void *argument)
{
	struct tracer *tracer = argument;
	bool is_refused = (tracer->refusal = seize(tracer)) != NULL;
	sem_post(&tracer->started);
	if (!is_refused)
		follow(tracer);
	return NULL;
}

struct error *tracer_start(int32_t root, struct trace_observer observer)
{
	static struct tracer tracer; // It lasts as long as the process.
	tracer = (struct tracer){ .observer = observer, .root = root };
	sem_init(&tracer.started, 0, 0);
	pthread_t thread;
	int failure = pthread_create(&thread, NULL, trace, &tracer);
	if (failure)
		return error_from_errno(failure, "cannot start the tracer");
	pthread_detach(thread);
	TEMP_FAILURE_RETRY(sem_wait(&tracer.started));
	return tracer.refusal;
}
