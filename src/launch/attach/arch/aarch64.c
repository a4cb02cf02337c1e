/// Saves and restores a stopped thread's registers on aarch64, and sets it up to call a function.
///
/// Before a thread stops, the kernel has already wound its system call back, or put the result in place of
/// its first argument, and has forgotten that there was a call. So the call is looked at before the stop.
#if defined(__aarch64__)
#include "launch/attach/arch.h"

#include "base/macros.h"
#include "wire/system.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	SYSTEM_CALL_BYTES = 4,
	NO_CALL = -1,
	REGISTER_CALL_NUMBER = 8,
	REGISTER_LINK = 30,
	STATE_BRANCH_TYPE = 3 << 10,

	MAX_EXTENDED_BYTES = 64 << 10,
	SEARCHED_BYTES = 16 << 10,
	INVALID_STACK_FLAGS = 0x7f, ///< With these, returning leaves the alternate stack as it is.
};

/// What NT_ARM_SVE starts with. Either the scalable registers follow, or those of NT_PRFPREG.
struct vector_header {
	uint32_t size, max_size;
	uint16_t vector_bytes, max_vector_bytes, flags, reserved;
};

enum {
	VECTORS_ARE_SCALABLE = 1
};

struct signal_frame {
	siginfo_t information;
	ucontext_t context;
};

const uint32_t arch_thread_offset_relocation = R_AARCH64_TLS_TPREL;

uint64_t arch_find_signal_return(int memory, const struct proc_areas *areas,
				 const struct remote_library *libc)
{
	(void)libc;
	ARRAY_EACH(area, areas) {
		if (strcmp(area->name, "[vdso]") != 0)
			continue;
		SCOPED(remote_library)
		struct remote_library kernel = remote_library_read(memory, area->start);
		return remote_address(&kernel, "__kernel_rt_sigreturn");
	}
	return 0;
}

static bool get_set(int32_t tid, uintptr_t set, void *bytes, size_t size)
{
	return ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){ bytes, size }) == 0;
}

static bool put_set(int32_t tid, uintptr_t set, const void *bytes, size_t size)
{
	return ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){ (void *)bytes, size }) == 0;
}

static bool put_general(int32_t tid, const struct user_regs_struct *general)
{
	return put_set(tid, NT_PRSTATUS, general, sizeof *general) &&
	       put_set(tid, NT_ARM_SYSTEM_CALL, &(int){ NO_CALL }, sizeof(int));
}

static bool is_call_at(int32_t tid, uint64_t address)
{
	uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address & -8, NULL);
	return (uint32_t)(word >> address % 8 * 8) == SYSTEM_CALL_INSTRUCTION;
}

/// Whether the registers are those of the call that was seen, but for the one that takes its result.
static bool is_as_seen(const struct registers *registers, uint64_t pc_after_call)
{
	const struct user_regs_struct *general = &registers->general;
	const struct system_call *seen = &registers->seen;
	return seen->pc == pc_after_call && seen->sp == general->sp &&
	       (uint64_t)seen->number == general->regs[REGISTER_CALL_NUMBER] &&
	       memcmp(seen->arguments + 1, general->regs + 1, 5 * sizeof *general->regs) == 0;
}

bool registers_read(int32_t tid, struct registers *out)
{
	const struct user_regs_struct *general = &out->general;
	struct position *position = &out->position;
	*position = (struct position){ 0 };
	if (!get_set(tid, NT_PRSTATUS, &out->general, sizeof out->general) ||
	    !get_set(tid, NT_ARM_TLS, &position->thread_pointer, sizeof position->thread_pointer))
		return false;
	position->was_waiting = is_as_seen(out, general->pc + SYSTEM_CALL_BYTES);
	bool is_in_call = position->was_waiting || is_call_at(tid, general->pc - SYSTEM_CALL_BYTES);
	position->system_call = is_in_call ? (int64_t)general->regs[REGISTER_CALL_NUMBER] : NO_CALL;
	position->pc = general->pc;
	position->sp = general->sp;
	position->second_argument = general->regs[1];
	return true;
}

bool registers_read_extended(int32_t tid, struct registers *registers)
{
	// The plain registers come first. The scalable ones follow only if they are in use.
	const size_t plain_bytes = sizeof(struct user_fpsimd_struct);
	uint8_t *room = array_extend(&registers->extended, MAX_EXTENDED_BYTES);
	struct vector_header header = { 0 };
	if (get_set(tid, NT_ARM_SVE, room + plain_bytes, MAX_EXTENDED_BYTES - plain_bytes))
		memcpy(&header, room + plain_bytes, sizeof header);
	bool read = get_set(tid, NT_PRFPREG, room, plain_bytes);
	registers->extended.count =
		!read ? 0 : plain_bytes + (header.flags & VECTORS_ARE_SCALABLE ? header.size : 0);
	return read;
}

static bool put_extended(int32_t tid, const struct buffer *extended)
{
	const size_t plain_bytes = sizeof(struct user_fpsimd_struct);
	if (extended->count > plain_bytes)
		return put_set(tid, NT_ARM_SVE, extended->items + plain_bytes, extended->count - plain_bytes);
	return !extended->count || put_set(tid, NT_PRFPREG, extended->items, plain_bytes);
}

/// The kernel remembers how long such a call has left, and goes on with it when asked.
static bool was_sleeping(const struct registers *registers)
{
	const struct position *position = &registers->position;
	return position->was_waiting &&
	       (position->system_call == SYS_nanosleep || (position->system_call == SYS_clock_nanosleep &&
							   !(position->second_argument & TIMER_ABSTIME)));
}

bool registers_write(int32_t tid, const struct registers *registers)
{
	struct user_regs_struct general = registers->general;
	if (was_sleeping(registers))
		general.regs[REGISTER_CALL_NUMBER] = SYS_restart_syscall;
	return put_general(tid, &general) && put_extended(tid, &registers->extended);
}

struct registers registers_settled(const struct registers *registers)
{
	return *registers;
}

bool registers_must_enter_call(int32_t tid, const struct registers *registers)
{
	return registers->position.was_waiting && thread_has_signal_to_take(tid);
}

bool registers_are_in_handler(int32_t tid, int memory, const struct registers *registers,
			      uint64_t signal_return)
{
	(void)signal_return;
	// A handler runs with more signals blocked than its frame holds. That tells it from a frame left
	// behind.
	uint64_t mask = 0, words[SEARCHED_BYTES / sizeof(uint64_t)];
	if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) < 0 || !mask)
		return false;
	const uint64_t mark = (uint64_t)sizeof(struct fpsimd_context) << 32 | FPSIMD_MAGIC;
	ssize_t got = pread(memory, words, sizeof words, (off_t)(registers->general.sp & -sizeof *words));
	size_t to_mark = (offsetof(ucontext_t, uc_mcontext.__reserved) - offsetof(ucontext_t, uc_sigmask)) /
			 sizeof *words;
	for (size_t i = 0; got > 0 && i + to_mark < (size_t)got / sizeof *words; i++)
		if (words[i + to_mark] == mark && words[i] != mask && !(words[i] & ~mask))
			return true;
	return false;
}

/// Scalable registers are left out if they do not fit, as from 1024 bits on.
static void describe_vectors(const struct buffer *extended, mcontext_t *machine)
{
	struct user_fpsimd_struct plain;
	memcpy(&plain, extended->items, sizeof plain);
	struct fpsimd_context record = { { FPSIMD_MAGIC, sizeof record }, plain.fpsr, plain.fpcr };
	memcpy(record.vregs, plain.vregs, sizeof record.vregs);
	char *at = mempcpy(machine->__reserved, &record, sizeof record);

	struct vector_header header;
	if (extended->count <= sizeof plain)
		return;
	memcpy(&header, extended->items + sizeof plain, sizeof header);
	uint32_t size = SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(header.vector_bytes));
	struct sve_context scalable = { { SVE_MAGIC, (size + 15) & -16 }, header.vector_bytes };
	if (sizeof record + scalable.head.size < sizeof machine->__reserved)
		memcpy(mempcpy(at, &scalable, sizeof scalable),
		       extended->items + sizeof plain + sizeof header, size - sizeof scalable);
}

uint64_t registers_prepare_call(int32_t tid, int memory, const struct registers *saved, uint64_t signal_mask,
				uint64_t stack_top, uint64_t signal_return, uint64_t function,
				const uint64_t arguments[2])
{
	struct user_regs_struct general = saved->general;
	struct signal_frame frame = { .context.uc_stack.ss_flags = INVALID_STACK_FLAGS };
	mcontext_t *machine = &frame.context.uc_mcontext;
	memcpy(&frame.context.uc_sigmask, &signal_mask, sizeof signal_mask);
	memcpy(machine->regs, general.regs, sizeof machine->regs);
	machine->sp = general.sp;
	machine->pc = general.pc;
	machine->pstate = general.pstate;
	describe_vectors(&saved->extended, machine);

	general.pc = function;
	general.sp = (stack_top - sizeof frame) & -UINT64_C(16);
	general.regs[0] = arguments[0];
	general.regs[1] = arguments[1];
	general.regs[REGISTER_LINK] = signal_return;
	general.pstate &= ~(uint64_t)STATE_BRANCH_TYPE;
	return remote_write(memory, general.sp, &frame, sizeof frame) && put_general(tid, &general)
		       ? general.sp
		       : 0;
}
#endif
