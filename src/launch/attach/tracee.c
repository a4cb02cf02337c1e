/// Stops one thread with ptrace, and has it call a function.
#include "launch/attach/tracee.h"

#include "base/clock.h"
#include "base/signals.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
	RED_ZONE_BYTES = 128,
	STOP_AT_SYSTEM_CALL = SIGTRAP | 0x80,
};

enum event {
	EVENT_LATE,
	EVENT_GONE,
	EVENT_INTERRUPTED, ///< By us, or because its job has been stopped.
	EVENT_SYSTEM_CALL,
};

/// For a millisecond at most. The caller has SIGCHLD blocked.
static void await_child_signal(void)
{
	sigset_t child = SIGNAL_SET(SIGCHLD);
	sigtimedwait(&child, NULL, &(struct timespec){ .tv_nsec = NS_PER_MS });
}

/// Passes signals on, and resumes with `request` after each.
static enum event await_event(int32_t tid, enum __ptrace_request request, uint64_t deadline_ns)
{
	for (;;) {
		int status;
		pid_t changed = waitpid(tid, &status, __WALL | WNOHANG);
		if (changed == 0 && clock_now_ns() >= deadline_ns)
			return EVENT_LATE;
		if (changed == 0) {
			await_child_signal();
			continue;
		}
		if (changed < 0 || !WIFSTOPPED(status))
			return EVENT_GONE;
		if (status >> 16 == PTRACE_EVENT_STOP)
			return EVENT_INTERRUPTED;
		if (WSTOPSIG(status) == STOP_AT_SYSTEM_CALL)
			return EVENT_SYSTEM_CALL;
		if (request == PTRACE_CONT) // Any stop uses up a request to interrupt.
			ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
		ptrace(request, tid, NULL, WSTOPSIG(status));
	}
}

struct error *tracee_stop(const struct target *target, int32_t tid, uint64_t deadline_ns, struct tracee *out)
{
	*out = (struct tracee){ .target = target };
	int failure = thread_seize(tid, &out->thread);
	if (failure)
		return failure == ESRCH ? NULL : error_from_errno(failure, "cannot trace its thread %d", tid);
	thread_interrupt(&out->thread);
	enum thread_state state;
	while ((state = thread_poll(&out->thread)) == THREAD_RUNNING) {
		if (clock_now_ns() >= deadline_ns)
			return error_new("its thread %d does not stop; it may be waiting for a disk", tid);
		await_child_signal();
	}
	out->registers.seen = out->thread.seen.call;
	if (state == THREAD_STOPPED && registers_read(tid, &out->registers))
		out->tid = tid;
	return NULL;
}

void drop_tracee(struct tracee *tracee)
{
	if (tracee->tid && tracee->target->finishes_calls)
		thread_finish_call(tracee->target->request.pid, &tracee->thread);
	if (tracee->tid)
		thread_release(&tracee->thread);
	array_free(&tracee->registers.extended);
	tracee->tid = 0;
}

/// Runs the thread until it asks the kernel to return from the frame at `final_sp`.
static enum event await_return(int32_t tid, uint64_t final_sp, uint64_t deadline_ns)
{
	for (;;) {
		ptrace(PTRACE_SYSCALL, tid, NULL, NULL);
		enum event event = await_event(tid, PTRACE_SYSCALL, deadline_ns);
		struct registers now = { 0 };
		if (event == EVENT_LATE || event == EVENT_GONE)
			return event;
		if (event == EVENT_SYSTEM_CALL && registers_read(tid, &now) &&
		    now.position.system_call == SYS_rt_sigreturn && now.position.sp == final_sp)
			return event;
	}
}

/// No handler may run in the middle of the call. A fault that is blocked would reset the handler.
static uint64_t all_but_faults(uint64_t old_mask)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	uint64_t mask = UINT64_MAX;
	for (size_t i = 0; i < LENGTH(faults); i++)
		mask &= ~(UINT64_C(1) << (faults[i] - 1));
	return mask | old_mask;
}

struct error *tracee_call(struct tracee *tracee, const struct target *target, uint64_t function, void *data,
			  size_t size, uint64_t argument, uint64_t deadline_ns)
{
	const int32_t tid = tracee->tid;
	struct registers *saved = &tracee->registers;
	struct position position = saved->position;
	uint64_t data_at = (position.sp - RED_ZONE_BYTES - size) & -UINT64_C(16), mask = 0, final_sp = 0;
	uint64_t errno_at = position.thread_pointer + (uint64_t)target->errno_offset;
	int saved_errno = 0;
	if ((saved->extended.count || registers_read_extended(tid, saved)) &&
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0 &&
	    remote_read(target->memory, errno_at, &saved_errno, sizeof saved_errno) &&
	    remote_write(target->memory, data_at, data, size))
		final_sp = registers_prepare_call(tid, target->memory, saved, mask, data_at,
						  target->signal_return, function,
						  (uint64_t[]){ data_at, argument });
	if (!final_sp)
		return error_from_errno(errno, "cannot prepare its thread %d", tid);
	ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &(uint64_t){ all_but_faults(mask) });

	enum event event = await_return(tid, final_sp, deadline_ns);
	if (event == EVENT_GONE)
		return error_new("it has ended");
	if (event == EVENT_LATE)
		return error_new(
			"its thread %d is waiting for a lock inside the loader or the allocator; it will go "
			"on by itself once it gets it",
			tid);
	remote_read(target->memory, data_at, data, size);
	remote_write(target->memory, errno_at, &saved_errno, sizeof saved_errno);

	// Returning through the frame would forget how long a sleep has left. So the thread is led to a stop
	// like its first, where the kernel restarts its call.
	struct registers settled = registers_settled(saved);
	registers_write(tid, &settled);
	ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL); // That stop comes before any signal.
	ptrace(PTRACE_CONT, tid, NULL, NULL);
	if (await_event(tid, PTRACE_CONT, UINT64_MAX) != EVENT_INTERRUPTED || !registers_write(tid, saved))
		return error_new("it has ended");
	if (registers_must_enter_call(tid, saved)) {
		ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &(uint64_t){ all_but_faults(mask) });
		ptrace(PTRACE_SYSCALL, tid, NULL, NULL);
		await_event(tid, PTRACE_SYSCALL, UINT64_MAX);
		ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
	}
	return NULL;
}
