/// The registers of a stopped thread on x86-64, where the kernel keeps the number of the last system call.
#if defined(__x86_64__)
#include "stop/arch.h"

#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum {
	RED_ZONE_BYTES = 128,
	// The kernel's own results for a call that is to be made again.
	RESTART_IF_ASKED = 512,
	RESTART_UNLESS_HANDLED = 514,
	RESTART_WITH_REMAINDER = 516,
};

const int arch_max_samples = 1;

bool arch_read_thread(struct stopped_thread *thread)
{
	struct user_regs_struct general;
	if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &general) < 0)
		return false;
	int64_t result = (int64_t)general.rax;
	thread->call = (struct system_call){
		(int64_t)general.orig_rax,
		{ general.rdi, general.rsi, general.rdx, general.r10, general.r8, general.r9 },
		general.rsp,
		general.rip,
	};
	thread->result = result;
	thread->is_resumed = result <= -RESTART_IF_ASKED && result >= -RESTART_WITH_REMAINDER;

	struct thread_registers *out = &thread->registers;
	*out = (struct thread_registers){ general.rip, general.rsp - RED_ZONE_BYTES, general.fs_base };
	const size_t general_bytes = offsetof(struct user_regs_struct, orig_rax);
	memcpy(out->words, &general, general_bytes);
	// No vector register lives through a call, and they are full of stale pointers.
	struct user_fpregs_struct vectors;
	if (thread->call.number < 0 && ptrace(PTRACE_GETFPREGS, thread->tid, NULL, &vectors) == 0)
		memcpy((char *)out->words + general_bytes, vectors.xmm_space, sizeof vectors.xmm_space);
	return true;
}

void arch_repeat_call(const struct stopped_thread *thread)
{
	// If a signal's handler runs first, the kernel turns this back into EINTR.
	ptrace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rax),
	       (long)-RESTART_UNLESS_HANDLED);
}
#endif
