/// Stops one thread with ptrace, so that its system call goes on afterwards.
#include "stop/thread.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"
#include "stop/arch.h"
#include "wire/interrupted_call.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_SIGNAL_BIT (UINT64_C(1) << (STOP_SIGNAL - 1))

enum {
	LOOK_PAUSE_US = 100,
	URING_HAS_TIMEOUT = 1 << 3, ///< IORING_ENTER_EXT_ARG
};

static bool runs_no_code(int32_t tid)
{
	char status[1024];
	return !file_peek(status, sizeof status, "/proc/%d/status", tid) || strstr(status, "\nState:\tZ") ||
	       strstr(status, "\nState:\tX") || strstr(status, "Name:\tiou-");
}

int thread_seize(int32_t tid, struct stopped_thread *out)
{
	*out = (struct stopped_thread){ tid };
	// The kernel lets a tracer seize a thread of io_uring's, which then spins and never stops.
	if (runs_no_code(tid))
		return ESRCH;
	if (ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACESYSGOOD) == 0)
		return 0;
	int failure = errno;
	return runs_no_code(tid) ? ESRCH : failure;
}

/// A descriptor that cannot be examined counts as a socket.
static struct stat examine_file(int32_t tid, uint64_t fd)
{
	SCOPED(memory) char *path = string_format("/proc/%d/fd/%d", tid, (int)fd);
	struct stat file;
	return stat(path, &file) < 0 ? (struct stat){ .st_mode = S_IFSOCK } : file;
}

static mode_t file_type(int32_t tid, uint64_t fd)
{
	return examine_file(tid, fd).st_mode & S_IFMT;
}

/// /dev/zero and /dev/urandom fill any buffer, unless they are interrupted.
static bool is_memory_device(int32_t tid, uint64_t fd)
{
	struct stat file = examine_file(tid, fd);
	return S_ISCHR(file.st_mode) && (file.st_rdev == makedev(1, 5) || file.st_rdev == makedev(1, 8) ||
					 file.st_rdev == makedev(1, 9));
}

/// Whether a call that waits has a timeout which would start over, or may have one.
static bool may_have_timeout(int32_t tid, const struct system_call *call, const struct call_rule *rule)
{
	const uint64_t *arguments = call->arguments;
	if (rule->kind == CALL_WAITS)
		return rule->milliseconds ? (int)arguments[rule->milliseconds] >= 0
					  : rule->timespec && arguments[rule->timespec];
	if (rule->kind == CALL_FILLS)
		return false;
	if (call->number == SYS_io_uring_enter)
		return arguments[3] & URING_HAS_TIMEOUT;
	if (call->number == SYS_io_pgetevents)
		return arguments[4];
	return file_type(tid, arguments[0]) == S_IFSOCK ||
	       (call->number == SYS_splice && file_type(tid, arguments[2]) == S_IFSOCK);
}

bool call_may_be_half_done(int32_t tid, const struct system_call *call)
{
	const struct call_rule *rule = call_rule_find(call->number);
	if (!rule || rule->kind == CALL_FILLS || call->number == SYS_sendmmsg)
		return rule;
	uint64_t flags = rule->flags ? call->arguments[rule->flags] : 0;
	if (!rule->data || flags & MSG_DONTWAIT)
		return false;
	if (rule->kind == CALL_RECEIVES)
		return call->number == SYS_read ? is_memory_device(tid, call->arguments[0])
						: flags & MSG_WAITALL;
	mode_t type = file_type(tid, call->arguments[0]);
	if (type == S_IFIFO)
		return rule->data != DATA_BUFFER || call->arguments[2] > PIPE_BUF;
	return type == S_IFSOCK || type == S_IFCHR;
}

bool thread_would_notice_stop(int32_t tid, bool has_agent)
{
	struct syscall_sample seen = syscall_sample_take(tid);
	const struct call_rule *rule = call_rule_find(seen.call.number);
	if (!rule)
		return false;
	if (!has_agent || rule->kind == CALL_UNFINISHABLE)
		return may_have_timeout(tid, &seen.call, rule) || call_may_be_half_done(tid, &seen.call);
	return !seen.run_clock_ns && may_have_timeout(tid, &seen.call, rule);
}

void thread_interrupt(struct stopped_thread *thread)
{
	thread->seen = syscall_sample_take(thread->tid);
	// A thread that runs may be on its way into a call, above all if it has only just been let go.
	for (int looks = 1; looks < arch_max_samples && thread->seen.call.number < 0; looks++) {
		usleep(LOOK_PAUSE_US);
		thread->seen = syscall_sample_take(thread->tid);
	}
	ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

bool thread_slept_until_stop(const struct stopped_thread *thread)
{
	// The stop itself is one wait.
	return thread->seen.call.number >= 0 &&
	       thread_count_waits(thread->tid) == thread->seen.wait_count + 1;
}

bool thread_has_signal_to_take(int32_t tid)
{
	uint64_t mask = 0, pending = thread_status_number(tid, "\nSigPnd:", 16) |
				     thread_status_number(tid, "\nShdPnd:", 16);
	return ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0 && pending & ~mask;
}

static void examine_call(struct stopped_thread *thread)
{
	const struct system_call *call = &thread->call;
	const struct call_rule *rule = call_rule_find(call->number);
	thread->is_disturbed = false;
	if (rule && thread->result == -EINTR) {
		arch_repeat_call(thread);
		thread->is_disturbed = may_have_timeout(thread->tid, call, rule);
		if (thread->is_disturbed && thread_slept_until_stop(thread))
			thread->started_ns = syscall_sample_started_ns(&thread->seen);
	} else if (rule && thread->result > 0) {
		uint64_t wanted = rule->kind == CALL_FILLS ? call->arguments[1]
				  : rule->data == DATA_BUFFER || call->number == SYS_sendmmsg
					  ? call->arguments[2]
					  : UINT64_MAX;
		bool is_whole = (uint64_t)thread->result == wanted;
		thread->is_disturbed = !is_whole && call_may_be_half_done(thread->tid, call);
	}
}

enum thread_state thread_poll(struct stopped_thread *thread)
{
	int status;
	pid_t changed = waitpid(thread->tid, &status, __WALL | WNOHANG);
	if (changed == 0)
		return THREAD_RUNNING;
	if (changed < 0 || !WIFSTOPPED(status))
		return THREAD_GONE;
	if (status >> 16 != PTRACE_EVENT_STOP) {
		ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL); // Any stop uses up the request.
		ptrace(PTRACE_CONT, thread->tid, NULL, WSTOPSIG(status));
		return THREAD_RUNNING;
	}
	if (!arch_read_thread(thread))
		return THREAD_GONE;
	thread->stopped_ns = clock_now_ns();
	thread->started_ns = clock_read_ns(CLOCK_REALTIME);
	examine_call(thread);
	return THREAD_STOPPED;
}

void thread_finish_call(int32_t pid, struct stopped_thread *thread)
{
	const int32_t tid = thread->tid;
	const struct system_call *call = &thread->call;
	uint64_t mask = 0;
	// Without a handler, the signal would end the process.
	if (!thread->is_disturbed || call_rule_find(call->number)->kind == CALL_UNFINISHABLE ||
	    !(thread_status_number(tid, "\nSigCgt:", 16) & STOP_SIGNAL_BIT) ||
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) < 0)
		return;
	uint64_t started_ns = thread->started_ns ? thread->started_ns : clock_read_ns(CLOCK_REALTIME);
	union {
		siginfo_t whole;
		struct finish_request request;
	} message;
	memset(&message, 0, sizeof message);
	message.request = (struct finish_request){ STOP_SIGNAL,
						   (uint16_t)call->number,
						   (mask & STOP_SIGNAL_BIT) != 0,
						   FINISH_REQUEST_CODE,
						   .pc = (uint32_t)call->pc,
						   .sp = (uint32_t)call->sp,
						   .first_argument = call->arguments[0],
						   .started_ns = started_ns };
	// A thread that has not run since its last stop still has that request.
	bool is_asked =
		!(mask & STOP_SIGNAL_BIT) && thread_status_number(tid, "\nSigPnd:", 16) & STOP_SIGNAL_BIT;
	if (!is_asked && syscall(SYS_rt_tgsigqueueinfo, pid, tid, STOP_SIGNAL, &message) < 0)
		return;
	if (mask & STOP_SIGNAL_BIT)
		ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &(uint64_t){ mask & ~STOP_SIGNAL_BIT });
	thread->is_disturbed = !thread->started_ns;
}

bool thread_peek(const struct stopped_thread *thread, uint64_t address, uint64_t *word)
{
	errno = 0;
	*word = (uint64_t)ptrace(PTRACE_PEEKDATA, thread->tid, address, NULL);
	return !errno;
}

/// select() and ppoll() write the time that is left over their timeout, and are made again with that. Unlike
/// other calls, they would not count the time of the stop.
static void shorten_timeout(const struct stopped_thread *thread)
{
	const struct system_call *call = &thread->call;
	uint64_t address = call->number == SYS_pselect6 ? call->arguments[4]
			   : call->number == SYS_ppoll  ? call->arguments[2]
							: 0;
	uint64_t unit_ns = 1, seconds, units;
#ifdef SYS_select
	if (call->number == SYS_select) {
		address = call->arguments[4];
		unit_ns = NS_PER_US;
	}
#endif
	if (!thread->is_resumed || !address || !thread_peek(thread, address, &seconds) ||
	    !thread_peek(thread, address + sizeof seconds, &units) || seconds > UINT32_MAX)
		return;
	uint64_t left_ns = seconds * NS_PER_S + units * unit_ns;
	left_ns -= LESSER(left_ns, clock_now_ns() - thread->stopped_ns);
	ptrace(PTRACE_POKEDATA, thread->tid, address + sizeof seconds,
	       (left_ns % NS_PER_S + unit_ns - 1) / unit_ns);
	ptrace(PTRACE_POKEDATA, thread->tid, address, left_ns / NS_PER_S);
}

void thread_resume(struct stopped_thread *thread)
{
	shorten_timeout(thread);
	ptrace(PTRACE_CONT, thread->tid, NULL, NULL);
}

void thread_release(struct stopped_thread *thread)
{
	shorten_timeout(thread);
	ptrace(PTRACE_DETACH, thread->tid, NULL, NULL);
}
