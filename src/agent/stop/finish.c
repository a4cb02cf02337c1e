/// Finishes a system call that a ptrace stop has cut short.
#include "agent/stop/finish.h"

#include "agent/core/nolibc.h"
#include "agent/stop/context.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)
#define STOP_SIGNAL_BIT (UINT64_C(1) << (STOP_SIGNAL - 1))
/// Longer timeouts count as this long, so that sums do not overflow.
#define MAX_SECONDS (INT64_C(1) << 32)

struct call {
	const struct call_rule *rule;
	long arguments[6];
	int64_t started_ns; ///< When it began, or last moved data.
	uint64_t mask; ///< The signals that the program has blocked.
};

/// The linker defines these. The section holds the one instruction in which a later stop can cut our own call
/// short. Finishing that in a second handler would take more stack with each stop.
extern HIDDEN const char section_start[] __asm__("__start_heaptally_call");
extern HIDDEN const char section_end[] __asm__("__stop_heaptally_call");
__asm__(".hidden __start_heaptally_call, __stop_heaptally_call");
static THREAD_LOCAL volatile bool was_stopped;

__attribute__((section("heaptally_call"))) static NOINLINE long make_call(long number,
									  const long arguments[6])
{
	was_stopped = false;
	return system_call_safely(number, arguments[0], arguments[1], arguments[2], arguments[3],
				  arguments[4], arguments[5]);
}

static int64_t to_ns(int64_t seconds, int64_t ns)
{
	return (seconds < MAX_SECONDS ? seconds : MAX_SECONDS) * NS_PER_S + ns;
}

static struct timespec time_left(const struct call *call, int64_t timeout_ns)
{
	int64_t left_ns = call->started_ns + timeout_ns - (int64_t)nolibc_now_ns();
	return left_ns > 0 ? (struct timespec){ left_ns / NS_PER_S, left_ns % NS_PER_S }
			   : (struct timespec){ 0 };
}

/// Lets the program's signals in. True if one of its handlers ran, which would have ended the call.
static bool unblock_signals(const struct call *call)
{
	bool was_handled =
		SYSTEM(ppoll, NULL, 0, &(struct timespec){ 0 }, &call->mask, sizeof call->mask) == -EINTR;
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &call->mask, NULL, sizeof call->mask);
	return was_handled;
}

static long finish_wait(struct call *call)
{
	const struct call_rule *rule = call->rule;
	long *arguments = call->arguments, result;
	const struct timespec *given = (const struct timespec *)arguments[rule->timespec];
	int64_t timeout_ns = rule->milliseconds ? (int)arguments[rule->milliseconds] * NS_PER_MS
						: to_ns(given->tv_sec, given->tv_nsec);
	if (rule->mask && arguments[rule->mask]) // The call itself lets the program's signals in.
		SYSTEM(rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){ STOP_SIGNAL_BIT }, NULL, sizeof(uint64_t));
	else if (unblock_signals(call))
		return -EINTR;
	do {
		struct timespec left = time_left(call, timeout_ns);
		if (rule->milliseconds)
			arguments[rule->milliseconds] =
				(to_ns(left.tv_sec, left.tv_nsec) + NS_PER_MS - 1) / NS_PER_MS;
		else
			arguments[rule->timespec] = (long)&left;
		result = make_call(rule->number, arguments);
	} while (result == -EINTR && was_stopped);
	return result;
}

static int socket_option(const struct call *call, int name)
{
	int value = 0;
	SYSTEM(getsockopt, call->arguments[0], SOL_SOCKET, name, &value, &(socklen_t){ sizeof value });
	return value;
}

/// 0 if the descriptor has none.
static int64_t socket_timeout_ns(const struct call *call)
{
	struct timeval limit = { 0 };
	SYSTEM(getsockopt, call->arguments[0], SOL_SOCKET,
	       call->rule->kind == CALL_SENDS ? SO_SNDTIMEO : SO_RCVTIMEO, &limit,
	       &(socklen_t){ sizeof limit });
	return to_ns(limit.tv_sec, limit.tv_usec * 1000);
}

/// 1 once the descriptor is ready, 0 if its time is up, or -EINTR after any handler of the program's.
static long await_descriptor(const struct call *call, int64_t timeout_ns)
{
	struct pollfd watched = { (int)call->arguments[0],
				  call->rule->kind == CALL_SENDS ? POLLOUT : POLLIN };
	struct timespec left = time_left(call, timeout_ns);
	return SYSTEM(ppoll, &watched, 1, timeout_ns ? &left : NULL, NULL, 0);
}

/// For a call that has moved nothing yet.
static long finish_socket_wait(struct call *call, int64_t timeout_ns)
{
	for (;;) {
		long result = await_descriptor(call, timeout_ns);
		if (result <= 0)
			return result ? result : call->rule->number == SYS_connect ? -EINPROGRESS : -EAGAIN;
		result = make_call(call->rule->number, call->arguments);
		if (result != -EINTR || !was_stopped)
			return result;
		struct timespec left = time_left(call, timeout_ns);
		if (timeout_ns && !left.tv_sec && !left.tv_nsec)
			return -EAGAIN;
	}
}

/// The next stretch of the call's data after `done` bytes. It is empty at the end.
static struct iovec next_piece(const struct call *call, size_t done)
{
	const long *arguments = call->arguments;
	struct iovec single = { (void *)arguments[1],
				(size_t)arguments[call->rule->data == DATA_FILE ? 3 : 2] };
	struct msghdr message = { .msg_iov = &single, .msg_iovlen = 1 };
	if (call->rule->data == DATA_VECTOR)
		message = (struct msghdr){ .msg_iov = (struct iovec *)arguments[1],
					   .msg_iovlen = (unsigned)arguments[2] };
	else if (call->rule->data == DATA_MESSAGE)
		message = *(const struct msghdr *)arguments[1];
	for (size_t i = 0; i < message.msg_iovlen; done -= message.msg_iov[i++].iov_len)
		if (done < message.msg_iov[i].iov_len)
			return (struct iovec){ (char *)message.msg_iov[i].iov_base + done,
					       message.msg_iov[i].iov_len - done };
	return (struct iovec){ 0 };
}

static long move_piece(const struct call *call, struct iovec piece, long flags, bool is_socket)
{
	const long *given = call->arguments;
	if (call->rule->data == DATA_FILE)
		return make_call(SYS_sendfile,
				 (const long[6]){ given[0], given[1], given[2], (long)piece.iov_len });
	// The kernel raises SIGPIPE only for a send that has moved nothing.
	bool sends = call->rule->kind == CALL_SENDS;
	return make_call(!is_socket ? (sends ? SYS_write : SYS_read)
			 : sends    ? SYS_sendto
				    : SYS_recvfrom,
			 (const long[6]){ given[0], (long)piece.iov_base, (long)piece.iov_len,
					  flags | (sends ? MSG_NOSIGNAL : 0) });
}

/// The tracer cannot tell a call that it cut short from one that was never meant to wait for all its data.
static bool waits_for_all_data(const struct call *call, long flags, int socket_type)
{
	const struct call_rule *rule = call->rule;
	if (!rule->data || flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB) ||
	    (socket_type && socket_type != SOCK_STREAM) ||
	    (rule->number == SYS_pwritev2 && (int)call->arguments[5]) ||
	    SYSTEM(fcntl, call->arguments[0], F_GETFL) & O_NONBLOCK)
		return false;
	if (rule->number == SYS_read) // The tracer asks for it only on /dev/zero and its like.
		return !socket_type;
	// A receive also ends where descriptors come with the data.
	return rule->kind == CALL_SENDS ||
	       (flags & MSG_WAITALL &&
		(rule->data != DATA_MESSAGE || !((const struct msghdr *)call->arguments[1])->msg_controllen));
}

static long finish_transfer(struct call *call, long done)
{
	const long flags = call->rule->flags ? (int)call->arguments[call->rule->flags] : 0;
	const int socket_type = socket_option(call, SO_TYPE);
	if (done > 0 &&
	    !(waits_for_all_data(call, flags, socket_type) && next_piece(call, (size_t)done).iov_len))
		return done;
	if (unblock_signals(call))
		return done;
	const int64_t timeout_ns = socket_timeout_ns(call);
	if (done < 0) {
		done = finish_socket_wait(call, timeout_ns);
		if (done <= 0 || !was_stopped || !waits_for_all_data(call, flags, socket_type))
			return done;
		call->started_ns = (int64_t)nolibc_now_ns();
	}
	for (struct iovec piece; (piece = next_piece(call, (size_t)done)).iov_len;) {
		if (await_descriptor(call, timeout_ns) <= 0)
			break;
		long moved = move_piece(call, piece, flags, socket_type);
		if (moved > 0) {
			done += moved;
			call->started_ns = (int64_t)nolibc_now_ns();
		}
		if (moved != (long)piece.iov_len && !(was_stopped && (moved > 0 || moved == -EINTR)))
			break;
	}
	return done;
}

static long finish_fill(const struct call *call, long done)
{
	const long *given = call->arguments;
	if (unblock_signals(call))
		return done;
	for (bool goes_on = true; goes_on && done < given[1]; goes_on = was_stopped) {
		long filled = make_call(call->rule->number,
					(const long[6]){ given[0] + done, given[1] - done, given[2] });
		done += filled > 0 ? filled : 0;
	}
	return done;
}

void call_finish(const struct finish_request *request, ucontext_t *context)
{
	uint64_t *blocked = (uint64_t *)&context->uc_sigmask;
	struct call call = { call_rule_find(request->number), .mask = *blocked };
	if (request->was_blocked)
		*blocked |= STOP_SIGNAL_BIT;
	// The call may have been wound back, to be made again. If the thread is anywhere else, a handler of
	// the program's has come first, and has ended the call.
	uint32_t wound_back = request->pc - (uint32_t)context_pc(context);
	if (!call.rule || (uint32_t)context_sp(context) != request->sp ||
	    (wound_back && wound_back != CONTEXT_CALL_BYTES))
		return;
	long result = wound_back ? -EINTR : context_result(context);
	uintptr_t pc = context_pc(context) + wound_back;
	if (pc >= (uintptr_t)section_start && pc <= (uintptr_t)section_end) {
		was_stopped = !unblock_signals(&call);
		context_set_result(context, pc, result);
		return;
	}

	context_arguments(context, call.arguments);
	call.arguments[0] = (long)request->first_argument;
	struct timespec now = { 0 };
	SYSTEM(clock_gettime, CLOCK_REALTIME, &now);
	int64_t waited_ns = to_ns(now.tv_sec, now.tv_nsec) - (int64_t)request->started_ns;
	call.started_ns = (int64_t)nolibc_now_ns() - (waited_ns > 0 ? waited_ns : 0);
	if (call.rule->kind == CALL_FILLS)
		result = finish_fill(&call, result);
	else if (call.rule->kind != CALL_WAITS)
		result = finish_transfer(&call, result);
	else if (result == -EINTR)
		result = finish_wait(&call);
	context_set_result(context, pc, result);
}
