/// Runs copies of the program's seccomp filters, so that the agent makes no forbidden system call.
#include "agent/core/sandbox.h"

#include "agent/core/writer.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#ifndef SECCOMP_FILTER_FLAG_NEW_LISTENER
#define SECCOMP_FILTER_FLAG_NEW_LISTENER (1UL << 3)
#endif

enum {
	/// The kernel's limit for all filters of a thread, where each counts four more than it has.
	MAX_INSTRUCTIONS = 32768
};

/// Filters are kept end to end, each behind an instruction whose `k` is its length. Those of one thread
/// count for all. The room is there from the start, since a filter may forbid mapping it.
static struct sock_filter kept[MAX_INSTRUCTIONS];
static _Atomic uint32_t kept_count;
static atomic_bool forbids_all;
atomic_bool system_is_filtered;

_Atomic long sandbox_ptracer;
int (*sandbox_real_prctl)(int option, ...);
long (*sandbox_real_syscall)(long number, ...);

static uint32_t calculate(uint16_t operation, uint32_t left, uint32_t right)
{
	// clang-format off
	switch (operation) {
	case BPF_ADD: return left + right;
	case BPF_SUB: return left - right;
	case BPF_MUL: return left * right;
	case BPF_DIV: return left / right;
	case BPF_AND: return left & right;
	case BPF_OR: return left | right;
	case BPF_XOR: return left ^ right;
	case BPF_LSH: return left << (right & 31);
	case BPF_RSH: return left >> (right & 31);
	default: return -left;
	}
	// clang-format on
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t left, uint32_t right)
{
	// clang-format off
	switch (BPF_OP(step->code)) {
	case BPF_JEQ: return left == right ? step->jt : step->jf;
	case BPF_JGT: return left > right ? step->jt : step->jf;
	case BPF_JGE: return left >= right ? step->jt : step->jf;
	case BPF_JSET: return left & right ? step->jt : step->jf;
	default: return step->k;
	}
	// clang-format on
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *call, const uint32_t *scratch)
{
	uint32_t word = step->k;
	if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof *call - sizeof word)
		memcpy(&word, (const char *)call + step->k, sizeof word);
	else if (BPF_MODE(step->code) == BPF_MEM)
		word = scratch[step->k % BPF_MEMWORDS];
	else if (BPF_MODE(step->code) == BPF_LEN)
		word = sizeof *call;
	return word;
}

/// Classic BPF, as far as the kernel accepts it in a filter.
static uint32_t run_filter(const struct sock_filter *steps, uint32_t count, const struct seccomp_data *call)
{
	uint32_t a = 0, x = 0, scratch[BPF_MEMWORDS] = { 0 };
	for (uint64_t i = 0; i < count; i++) {
		const struct sock_filter *step = &steps[i];
		uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
		if (BPF_CLASS(step->code) == BPF_ALU && BPF_OP(step->code) == BPF_DIV && !operand)
			return SECCOMP_RET_KILL_THREAD; // The kernel ends the filter with 0.
		// clang-format off
		switch (BPF_CLASS(step->code)) {
		case BPF_LD: a = load(step, call, scratch); break;
		case BPF_LDX: x = load(step, call, scratch); break;
		case BPF_ST: scratch[step->k % BPF_MEMWORDS] = a; break;
		case BPF_STX: scratch[step->k % BPF_MEMWORDS] = x; break;
		case BPF_ALU: a = calculate(BPF_OP(step->code), a, operand); break;
		case BPF_JMP: i += jump_distance(step, a, operand); break;
		case BPF_RET: return BPF_RVAL(step->code) == BPF_A ? a : step->k;
		default: a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
		}
		// clang-format on
	}
	return SECCOMP_RET_KILL_PROCESS;
}

bool system_call_is_fatal(long number, const long arguments[6])
{
	struct seccomp_data call = { (int)number, NATIVE_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE,
				     (uintptr_t)system_call_is_fatal };
	memcpy(call.args, arguments, sizeof call.args);
	for (uint32_t at = 0, end = kept_count; at < end; at += 1 + kept[at].k) {
		uint32_t action = run_filter(kept + at + 1, kept[at].k, &call) & SECCOMP_RET_ACTION_FULL;
		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && action != SECCOMP_RET_ERRNO)
			return true;
	}
	return forbids_all;
}

bool sandbox_endangers_new_agent(void)
{
	// What a recording needs, with the arguments that filters commonly look at.
	// clang-format off
	static const struct { long number, arguments[6]; } calls[] = {
		{ SYS_socket, { AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC } },
		{ SYS_setsockopt, { 3, SOL_SOCKET, SO_SNDTIMEO } },
		{ SYS_getsockopt, { 3, SOL_SOCKET, SO_PEERCRED } },
		{ SYS_connect }, { SYS_sendmsg }, { SYS_recvmsg }, { SYS_recvfrom }, { SYS_futex, { 0, FUTEX_WAKE } },
		{ SYS_mremap, { 0, 0, 0, MREMAP_MAYMOVE } }, { SYS_madvise, { 0, 0, MADV_WIPEONFORK } },
		{ SYS_munlock }, { SYS_prlimit64 }, { SYS_prctl, { PR_GET_NAME } }, { SYS_rt_sigprocmask, { -1 } },
		{ SYS_sigaltstack }, { SYS_tgkill }, { SYS_getpid }, { SYS_getppid }, { SYS_gettid }, { SYS_getuid },
		{ SYS_geteuid }, { SYS_readlinkat, { AT_FDCWD } }, { SYS_faccessat, { AT_FDCWD } },
		{ SYS_getgid }, { SYS_getegid }, { SYS_fgetxattr }, { SYS_getcwd }, { SYS_getdents64 },
		{ SYS_fcntl, { 3, F_GETFL } },
	};
	// clang-format on
	for (size_t i = 0; system_is_filtered && i < LENGTH(calls); i++)
		if (system_call_is_fatal(calls[i].number, calls[i].arguments))
			return true;
	return false;
}

/// The kernel has accepted `filter`, so it can be read.
static void keep_filter(const struct sock_fprog *filter)
{
	static atomic_bool is_busy; // Not a lock of nolibc.h, whose system calls may be fatal by now.
	uint32_t room = 1 + filter->len;
	while (atomic_exchange(&is_busy, true))
		continue;
	if (kept_count + room <= MAX_INSTRUCTIONS) {
		kept[kept_count].k = filter->len;
		memcpy(kept + kept_count + 1, filter->filter, filter->len * sizeof *kept);
		kept_count += room;
	} else {
		forbids_all = true;
	}
	system_is_filtered = true;
	is_busy = false;
	if (sandbox_endangers_new_agent())
		writer_send_blind_spot(BLIND_SANDBOX);
}

/// Strict mode allows none of our system calls, and like PR_SET_TSC makes reading the clock fatal.
static void stop_recording(void)
{
	writer_send_blind_spot(BLIND_NO_CLOCK);
	agent_stop();
	*agent.generation = 0;
}

static void before_strict_mode(void)
{
	stop_recording();
	system_is_filtered = forbids_all = true;
}

/// The thread takes its ring and its memory while it still can.
static COLD long install_filter(long number, long a, long b, const struct sock_fprog *filter)
{
	thread_leave(thread_enter());
	long result = sandbox_real_syscall(number, a, b, filter, 0L, 0L);
	bool gives_listener = number == SYS_seccomp && b & SECCOMP_FILTER_FLAG_NEW_LISTENER;
	if (result == 0 || (result > 0 && gives_listener))
		keep_filter(filter);
	return result;
}

/// True if this call of prctl() installs a filter.
static bool prepare_for_prctl(long option, long mode)
{
	if (option == PR_SET_PTRACER)
		sandbox_ptracer = mode;
	if (option == PR_SET_TSC && mode == PR_TSC_SIGSEGV)
		stop_recording();
	if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT)
		before_strict_mode();
	return option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER;
}

// Callers pass ints where the kernel takes longs, so only the low halves of options and modes count.
int sandbox_prctl(int option, long a, long b, long c, long d)
{
	if (prepare_for_prctl(option, (int)a))
		return (int)install_filter(SYS_prctl, option, a, (const struct sock_fprog *)b);
	return sandbox_real_prctl(option, a, b, c, d);
}

long sandbox_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if ((number == SYS_prctl && prepare_for_prctl((int)a, (int)b)) ||
	    (number == SYS_seccomp && (int)a == SECCOMP_SET_MODE_FILTER))
		return install_filter(number, a, b, (const struct sock_fprog *)c);
	// With flags, it is libseccomp's way to ask whether the call exists.
	if (number == SYS_seccomp && (int)a == SECCOMP_SET_MODE_STRICT && !(int)b && !c)
		before_strict_mode();
	return sandbox_real_syscall(number, a, b, c, d, e, f);
}
