/// The system calls that the kernel does not resume after a ptrace stop, and the signal by which a tracer
/// asks the agent to finish one. Such a call fails with EINTR, or returns with part of its data moved.
#pragma once

#include "wire/kernel.h"

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/// The one that glibc keeps for setuid(), which no program can block or catch through libc.
	STOP_SIGNAL = 33,
	/// The `si_code` of a `finish_request`.
	FINISH_REQUEST_CODE = -100,
};

enum call_kind {
	CALL_WAITS, ///< For an event, perhaps with a timeout among its arguments.
	CALL_RECEIVES, ///< On the descriptor in its first argument, which may have SO_RCVTIMEO.
	CALL_SENDS, ///< The same, with SO_SNDTIMEO.
	CALL_FILLS, ///< A buffer, without waiting, as getrandom() does.
	CALL_UNFINISHABLE, ///< It can only be made again from the start.
};

/// How a call names the data that it moves.
enum call_data {
	DATA_NONE,
	DATA_BUFFER,
	DATA_VECTOR,
	DATA_MESSAGE,
	DATA_FILE,
};

struct call_rule {
	long number;
	enum call_kind kind;
	enum call_data data;
	/// Which arguments hold a timeout in milliseconds, a pointer to a timeout, a pointer to a signal
	/// mask, and MSG_ flags. 0 if none does.
	uint8_t milliseconds, timespec, mask, flags;
};

/// NULL for a call that the kernel resumes.
static inline const struct call_rule *call_rule_find(long number)
{
	static const struct call_rule rules[] = {
#ifdef SYS_epoll_wait
		{ SYS_epoll_wait, CALL_WAITS, .milliseconds = 3 },
#endif
		{ SYS_epoll_pwait, CALL_WAITS, .milliseconds = 3, .mask = 4 },
		{ SYS_epoll_pwait2, CALL_WAITS, .timespec = 3, .mask = 4 },
		{ SYS_rt_sigtimedwait, CALL_WAITS, .timespec = 2 },
		{ SYS_semop, CALL_WAITS },
		{ SYS_semtimedop, CALL_WAITS, .timespec = 3 },
		{ SYS_io_getevents, CALL_WAITS, .timespec = 4 },
		{ SYS_accept, CALL_RECEIVES },
		{ SYS_accept4, CALL_RECEIVES },
		{ SYS_read, CALL_RECEIVES, DATA_BUFFER },
		{ SYS_readv, CALL_RECEIVES },
		{ SYS_preadv2, CALL_RECEIVES },
		{ SYS_recvfrom, CALL_RECEIVES, DATA_BUFFER, .flags = 3 },
		{ SYS_recvmsg, CALL_RECEIVES, DATA_MESSAGE, .flags = 2 },
		{ SYS_connect, CALL_SENDS },
		{ SYS_write, CALL_SENDS, DATA_BUFFER },
		{ SYS_writev, CALL_SENDS, DATA_VECTOR },
		{ SYS_pwritev2, CALL_SENDS, DATA_VECTOR },
		{ SYS_sendto, CALL_SENDS, DATA_BUFFER, .flags = 3 },
		{ SYS_sendmsg, CALL_SENDS, DATA_MESSAGE, .flags = 2 },
		{ SYS_sendfile, CALL_SENDS, DATA_FILE },
		{ SYS_getrandom, CALL_FILLS },
		{ SYS_recvmmsg, CALL_UNFINISHABLE },
		{ SYS_sendmmsg, CALL_UNFINISHABLE },
		{ SYS_splice, CALL_UNFINISHABLE },
		{ SYS_io_pgetevents, CALL_UNFINISHABLE },
		{ SYS_io_uring_enter, CALL_UNFINISHABLE },
	};
	for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
		if (rules[i].number == number)
			return &rules[i];
	return NULL;
}

/// Laid over a siginfo_t, of which the kernel keeps this much.
struct finish_request {
	int32_t signal;
	uint16_t number; ///< Of the call.
	uint16_t was_blocked; ///< The thread had STOP_SIGNAL blocked, and the tracer has unblocked it.
	int32_t code;
	int32_t reserved[3]; ///< The kernel may change these.
	uint32_t pc, sp; ///< Their lower halves, just after the call.
	uint64_t first_argument; ///< On aarch64, the result has taken its place.
	/// When the call began to wait, by CLOCK_REALTIME, which is the same in every time namespace.
	uint64_t started_ns;
};
