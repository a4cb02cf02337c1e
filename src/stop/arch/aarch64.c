/// The registers of a stopped thread on aarch64.
///
/// Before a thread stops, the kernel has already wound its system call back, or put the result in place of
/// its first argument, and has forgotten that there was a call. So a call is known only if the thread was
/// seen waiting in it.
#if defined(__aarch64__)
#include "stop/arch.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
	SYSTEM_CALL_BYTES = 4,
	REGISTER_CALL_NUMBER = 8,
	GENERAL_COUNT = 31,
	/// The lower halves of these vector registers live through calls, and compilers keep pointers there.
	FIRST_KEPT = 8,
	KEPT_COUNT = 8,
};

const int arch_max_samples = 10;

static bool get_set(int32_t tid, uintptr_t set, void *bytes, size_t size)
{
	return ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){ bytes, size }) == 0;
}

bool arch_read_thread(struct stopped_thread *thread)
{
	struct user_regs_struct general;
	struct user_fpsimd_struct vectors;
	struct thread_registers *out = &thread->registers;
	*out = (struct thread_registers){ 0 };
	if (!get_set(thread->tid, NT_PRSTATUS, &general, sizeof general) ||
	    !get_set(thread->tid, NT_PRFPREG, &vectors, sizeof vectors) ||
	    !get_set(thread->tid, NT_ARM_TLS, &out->thread_pointer, sizeof out->thread_pointer))
		return false;
	const struct system_call *seen = &thread->seen.call;
	bool is_as_seen = seen->number >= 0 && seen->sp == general.sp &&
			  (uint64_t)seen->number == general.regs[REGISTER_CALL_NUMBER] &&
			  memcmp(seen->arguments + 1, general.regs + 1, 5 * sizeof *general.regs) == 0;
	thread->is_resumed = is_as_seen && seen->pc == general.pc + SYSTEM_CALL_BYTES;
	// After any other wait, this may be a later call with another first argument.
	bool is_known = thread->is_resumed ||
			(is_as_seen && seen->pc == general.pc && thread_slept_until_stop(thread));
	thread->call = is_known ? *seen : (struct system_call){ -1 };
	thread->result = thread->is_resumed ? -1 : (int64_t)general.regs[0];

	out->pc = general.pc;
	out->stack_bottom = general.sp;
	memcpy(out->words, general.regs, sizeof general.regs);
	// In a call, the others are full of stale pointers.
	if (!is_known)
		memcpy(out->words + GENERAL_COUNT, vectors.vregs, sizeof vectors.vregs);
	for (int i = 0; is_known && i < KEPT_COUNT; i++)
		out->words[GENERAL_COUNT + i] = (uint64_t)vectors.vregs[FIRST_KEPT + i];
	return true;
}

void arch_repeat_call(const struct stopped_thread *thread)
{
	struct user_regs_struct general;
	if (thread_has_signal_to_take(thread->tid) ||
	    !get_set(thread->tid, NT_PRSTATUS, &general, sizeof general))
		return;
	general.regs[0] = thread->call.arguments[0];
	general.pc -= SYSTEM_CALL_BYTES;
	ptrace(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS, &(struct iovec){ &general, sizeof general });
}
#endif
