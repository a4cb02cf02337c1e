/// Loads the agent into a running process, and starts a recording there.
#include "launch/attach/inject.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "launch/attach/tracee.h"
#include "wire/interrupted_call.h"
#include "wire/patch.h"

#include <signal.h>
#include <string.h>

#define SEARCH_LIMIT_NS (10 * NS_PER_S)
#define CALL_LIMIT_NS (20 * NS_PER_S)

enum {
	FRAME_BYTES = 16 << 10, ///< The most that we write below the stack pointer.
	NEEDED_STACK_BYTES = 48 << 10, ///< With what dlopen() and the agent's start use.
	PAUSE_US = 200,
	ROUNDS_PER_REFRESH = 64,
};

/// A guard page may lie inside a mapping, where only a read finds it.
static bool is_readable_throughout(const struct target *target, uint64_t start, uint64_t end)
{
	const uint64_t page_bytes = (uint64_t)getpagesize();
	for (uint64_t at = start & -page_bytes; at < end; at += page_bytes)
		if (!remote_read(target->memory, at, &(char){ 0 }, 1))
			return false;
	return true;
}

/// A coroutine's stack, or one for signals, may be too small, and nothing tells where it ends. A thread's own
/// reaches up to its descriptor, with no guard page between.
static bool has_roomy_stack(const struct target *target, struct position position)
{
	const struct proc_area *stack = area_at(&target->areas, position.sp);
	if (stack && strcmp(stack->name, "[stack]") == 0) // It grows, though not for our own writes.
		return position.sp - stack->start >= FRAME_BYTES;
	return stack && position.sp - stack->start >= NEEDED_STACK_BYTES &&
	       position.thread_pointer > position.sp && position.thread_pointer < stack->end &&
	       is_readable_throughout(target, position.sp - NEEDED_STACK_BYTES, position.thread_pointer);
}

/// The agent waits in these only to finish a call of the program's that an earlier stop cut short.
static bool is_finishing_call(struct position position)
{
	const struct call_rule *rule = call_rule_find(position.system_call);
	return position.was_waiting &&
	       (position.system_call == SYS_ppoll || (rule && rule->kind == CALL_WAITS));
}

/// Whether neither the allocator nor the loader makes such a call while it holds a lock.
static bool is_harmless_call(struct position position)
{
	// Conditions, semaphores and joins wait in this way; locks in another.
	if (position.system_call == SYS_futex)
		return (position.second_argument & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
	static const int64_t calls[] = { SYS_write, SYS_writev, SYS_sendto, SYS_recvfrom, SYS_pwrite64 };
	for (size_t i = 0; i < LENGTH(calls); i++)
		if (calls[i] == position.system_call)
			return true;
	return position.was_waiting && position.system_call != SYS_clone &&
	       position.system_call != SYS_clone3;
}

static bool is_safe_point(const struct target *target, struct position position)
{
	static const char *const delicate[] = { "ld-",     "libjemalloc", "libtcmalloc", "libmimalloc",
						"libasan", "libtsan",     "liblsan",     "[vdso]" };
	static const char *const libc[] = { "libc.so", "libc-2.", "libpthread", "libdl" };
	const struct proc_area *code = area_at(&target->areas, position.pc);
	if (!code || !has_roomy_stack(target, position) ||
	    (strcmp(code->name, target->request.agent_path) == 0 && !is_finishing_call(position)))
		return false;
	for (size_t i = 0; i < LENGTH(delicate); i++)
		if (area_is_named(code, delicate[i]))
			return false;
	bool may_hold_lock = target->program_inode && code->inode == target->program_inode;
	for (size_t i = 0; i < LENGTH(libc); i++)
		may_hold_lock |= area_is_named(code, libc[i]);
	return position.system_call >= 0 ? is_harmless_call(position) : !may_hold_lock;
}

static bool must_run_on(struct target *target, int32_t tid)
{
	return !target->request.despite_transfer && transfer_is_likely(&target->transfers, tid);
}

static struct error *refuse_transfer(int32_t tid)
{
	return error_new("its thread %d is waiting in a write or a receive that a stop may cut short; try "
			 "later, or add --despite-transfer if the program copes with short ones",
			 tid);
}

static struct error *stop_at_safe_point(struct target *target, uint64_t deadline_ns, struct tracee *out)
{
	// Without the agent, each stop starts a timeout over. A thread that was of no use is spared a second.
	SCOPED(map) struct map disturbed = { 0 };
	for (unsigned round = 1; clock_now_ns() < deadline_ns; round++) {
		SCOPED(array) struct pid_list threads = { 0 };
		proc_add_threads(target->request.pid, &threads);
		if (!threads.count || round % ROUNDS_PER_REFRESH == 0)
			TRY(target_refresh(target));
		ARRAY_EACH(tid, &threads) {
			if (must_run_on(target, *tid) ||
			    (map_get(&disturbed, (uint64_t)*tid) && thread_would_notice_stop(*tid, false)))
				continue;
			TRY(tracee_stop(target, *tid, deadline_ns + NS_PER_S, out));
			if (out->tid && is_safe_point(target, out->registers.position) &&
			    !registers_are_in_handler(out->tid, target->memory, &out->registers,
						      target->signal_return))
				return NULL;
			if (out->tid && out->thread.is_disturbed)
				map_put(&disturbed, (uint64_t)*tid, true);
			drop_tracee(out);
		}
		usleep(PAUSE_US);
	}
	if (target->transfers.count)
		return refuse_transfer(target->transfers.items[0].tid);
	return error_new(
		"for %d s, none of its threads was outside the allocator and the C library, on a stack "
		"with %d KiB to spare",
		(int)(SEARCH_LIMIT_NS / NS_PER_S), NEEDED_STACK_BYTES >> 10);
}

static struct error *load_agent(struct target *target, struct tracee *tracee)
{
	SCOPED(memory) char *path = string_copy(target->request.agent_path);
	TRY(tracee_call(tracee, target, target->dlopen, path, strlen(path) + 1, target->dlopen_flags,
			clock_now_ns() + CALL_LIMIT_NS));
	TRY(target_refresh(target));
	return target->attach_function
		       ? NULL
		       : error_new("its loader could not load %s; a security policy may forbid it, or "
				   "the process may be out of descriptors, memory or room for thread-local "
				   "variables",
				   target->request.agent_path);
}

static struct error *call_agent(struct target *target, const char *address, struct attach_call *call)
{
	for (uint64_t deadline_ns = clock_now_ns() + SEARCH_LIMIT_NS; clock_now_ns() < deadline_ns;
	     usleep(PAUSE_US)) {
		SCOPED(tracee) struct tracee tracee = { 0 };
		TRY(stop_at_safe_point(target, deadline_ns, &tracee));
		// The memory that was opened is gone after an exec, and with it all that is known of the
		// process.
		if (!remote_read(target->memory, target->dlopen, &(char){ 0 }, 1))
			return error_new("it has just started another program; try again");
		if (!target->attach_function)
			TRY(load_agent(target, &tracee));
		*call = (struct attach_call){ 0 };
		snprintf(call->address, sizeof call->address, "%s", address);
		TRY(tracee_call(&tracee, target, target->attach_function, call, sizeof *call, 0,
				clock_now_ns() + CALL_LIMIT_NS));
		target->finishes_calls = true;
		if (call->outcome != ATTACH_BUSY)
			return NULL;
	}
	return error_new("one of its threads is still inside a hook of the last recording");
}

struct stopped_threads {
	struct tracee *items;
	size_t count, capacity;
};

static void drop_stopped_threads(struct stopped_threads *stopped_threads)
{
	ARRAY_EACH(tracee, stopped_threads)
		drop_tracee(tracee);
	array_free(stopped_threads);
}

/// Gives up at a thread that must run on, and leaves that in `*spared`.
static struct error *stop_all(struct target *target, struct stopped_threads *stopped_threads, int32_t *spared)
{
	uint64_t deadline_ns = clock_now_ns() + NS_PER_S;
	// Threads that still run may start others.
	for (size_t known = SIZE_MAX; known != stopped_threads->count;) {
		known = stopped_threads->count;
		SCOPED(array) struct pid_list threads = { 0 };
		proc_add_threads(target->request.pid, &threads);
		ARRAY_EACH(tid, &threads) {
			bool is_stopped = false;
			ARRAY_EACH(tracee, stopped_threads)
				is_stopped |= tracee->tid == *tid;
			if (!is_stopped && must_run_on(target, *tid)) {
				*spared = *tid;
				return NULL;
			}
			struct tracee tracee = { 0 };
			if (!is_stopped)
				TRY(tracee_stop(target, *tid, deadline_ns, &tracee));
			if (tracee.tid)
				array_add(stopped_threads, tracee);
		}
	}
	return NULL;
}

static bool any_inside(const struct stopped_threads *stopped_threads, const struct attach_jump *jumps,
		       size_t count)
{
	ARRAY_EACH(tracee, stopped_threads) {
		uint64_t pc = tracee->registers.position.pc;
		for (size_t i = 0; i < count; i++)
			if (pc > jumps[i].address && pc < jumps[i].address + jumps[i].code_bytes)
				return true;
	}
	return false;
}

static bool is_written(const struct target *target, const struct attach_jump *jump)
{
	uint8_t code[sizeof jump->code];
	return jump->code_bytes > sizeof code ||
	       (remote_read(target->memory, jump->address, code, jump->code_bytes) &&
		memcmp(code, jump->code, jump->code_bytes) == 0);
}

static bool is_still_loaded(const struct target *target, const struct attach_jump *jump)
{
	uint8_t code[sizeof jump->replaced];
	return remote_read(target->memory, jump->address, code, jump->code_bytes) &&
	       memcmp(code, jump->replaced, jump->code_bytes) == 0;
}

static struct error *write_jumps(struct target *target, const struct attach_call *call)
{
	struct attach_jump jumps[PATCH_MAX_COUNT];
	size_t count = 0, given = LESSER(call->jump_count, LENGTH(jumps));
	if (!remote_read(target->memory, call->jumps, jumps, given * sizeof *jumps))
		return error_new("it has ended");
	for (size_t i = 0; i < given; i++)
		if (!is_written(target, &jumps[i]))
			jumps[count++] = jumps[i];

	for (uint64_t deadline_ns = clock_now_ns() + SEARCH_LIMIT_NS; count; usleep(PAUSE_US)) {
		SCOPED(stopped_threads) struct stopped_threads stopped_threads = { 0 };
		int32_t spared = 0;
		TRY(stop_all(target, &stopped_threads, &spared));
		if (spared && clock_now_ns() > deadline_ns)
			return refuse_transfer(spared);
		if (spared) { // That may last, and the others should run meanwhile.
			drop_stopped_threads(&stopped_threads);
			while (must_run_on(target, spared) && clock_now_ns() <= deadline_ns)
				usleep(PAUSE_US);
			continue;
		}
		bool must_wait = any_inside(&stopped_threads, jumps, count);
		if (must_wait && clock_now_ns() > deadline_ns)
			return error_new("its threads never leave the first instructions of its allocator");
		for (; !must_wait && count; count--)
			if (is_still_loaded(target, &jumps[count - 1]) &&
			    !remote_write(target->memory, jumps[count - 1].address, jumps[count - 1].code,
					  jumps[count - 1].code_bytes))
				return error_from_errno(errno, "cannot patch its allocator");
	}
	return NULL;
}

static struct error *inject(struct target *target, const char *address)
{
	struct attach_call call = { 0 };
	TRY(call_agent(target, address, &call));
	if (call.outcome == ATTACH_TAKEN)
		return error_new("it is being recorded already");
	if (call.outcome != ATTACH_RECORDING)
		return error_new("it could not reach the collector; it may be out of descriptors or memory");
	target->state_offset = call.state_offset;
	return write_jumps(target, &call);
}

struct error *inject_agent(struct target *target, const char *address)
{
	// A thread must not wait for us while we are suspended.
	sigset_t held, old;
	sigemptyset(&held);
	sigaddset(&held, SIGCHLD);
	sigaddset(&held, SIGTSTP);
	sigprocmask(SIG_BLOCK, &held, &old);
	struct error *err = inject(target, address);
	sigprocmask(SIG_SETMASK, &old, NULL);
	return err;
}
