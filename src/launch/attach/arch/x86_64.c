/// Saves and restores a stopped thread's registers on x86-64, and sets it up to call a function for
/// `attach`.
#if defined(__x86_64__)
#include "launch/attach/arch.h"

#include "base/macros.h"

#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
	// The kernel's own results for a call that is to be made again.
	RESTART_IF_ASKED = 512,
	RESTART_WITH_REMAINDER = 516,
	SYSTEM_CALL_BYTES = 2,

	MAX_EXTENDED_BYTES = 64 << 10,
	LEGACY_BYTES = 512,
	XSAVE_HEADER_BYTES = 64,
	XSAVE_ALIGNMENT = 64,
	XSAVE_LEAF = 0xd,
	SEARCHED_STACK_WORDS = 2048,
	FLAG_DIRECTION = 1 << 10,
	INVALID_STACK_FLAGS = 0x7f, ///< With these, returning leaves the alternate stack as it is.
};

const uint32_t arch_thread_offset_relocation = R_X86_64_TPOFF64;

uint64_t arch_find_signal_return(int memory, const struct proc_areas *areas,
				 const struct remote_library *libc)
{
	(void)areas;
	static const uint8_t code[] = {
		0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05
	}; // mov $15, %rax; syscall
	return remote_find_code(memory, libc, code, sizeof code);
}

static uintptr_t extended_set(size_t size)
{
	return size == LEGACY_BYTES ? NT_PRFPREG : NT_X86_XSTATE;
}

bool registers_read_extended(int32_t tid, struct registers *registers)
{
	struct iovec room = { array_extend(&registers->extended, MAX_EXTENDED_BYTES), MAX_EXTENDED_BYTES };
	bool read = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &room) == 0 ||
		    ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &room) == 0;
	registers->extended.count = read ? room.iov_len : 0;
	return read;
}

bool registers_write(int32_t tid, const struct registers *registers)
{
	struct iovec extended = { registers->extended.items, registers->extended.count };
	return ptrace(PTRACE_SETREGS, tid, NULL, &registers->general) == 0 &&
	       (!extended.iov_len ||
		ptrace(PTRACE_SETREGSET, tid, extended_set(extended.iov_len), &extended) == 0);
}

static bool will_restart(const struct user_regs_struct *general)
{
	int64_t error = -(int64_t)general->rax;
	return (int64_t)general->orig_rax >= 0 && error >= RESTART_IF_ASKED &&
	       error <= RESTART_WITH_REMAINDER;
}

bool registers_read(int32_t tid, struct registers *out)
{
	const struct user_regs_struct *general = &out->general;
	if (ptrace(PTRACE_GETREGS, tid, NULL, &out->general) < 0)
		return false;
	out->position = (struct position){ general->rip,     general->rsp,
					   general->fs_base, (int64_t)general->orig_rax,
					   general->rsi,     will_restart(general) };
	return true;
}

bool registers_must_enter_call(int32_t tid, const struct registers *registers)
{
	(void)tid, (void)registers;
	return false;
}

struct registers registers_settled(const struct registers *registers)
{
	struct registers settled = *registers;
	if (will_restart(&registers->general)) {
		settled.general.rax = registers->general.orig_rax;
		settled.general.rip -= SYSTEM_CALL_BYTES;
	}
	settled.general.orig_rax = UINT64_MAX;
	return settled;
}

/// The extended state as a signal frame has it: no longer than the parts in use, and between two marks.
static struct buffer extended_for_frame(const struct buffer *extended)
{
	struct buffer copy = { 0 };
	uint64_t in_use = 0;
	size_t size = LEGACY_BYTES;
	if (extended->count > LEGACY_BYTES) {
		memcpy(&in_use, extended->items + LEGACY_BYTES, sizeof in_use);
		size += XSAVE_HEADER_BYTES;
	}
	for (unsigned part = 2, part_bytes, offset, unused[2]; part < 64; part++)
		if (in_use >> part & 1 &&
		    __get_cpuid_count(XSAVE_LEAF, part, &part_bytes, &offset, &unused[0], &unused[1]))
			size = GREATER(size, (size_t)offset + part_bytes);
	buffer_add(&copy, extended->items, LESSER(size, extended->count));
	buffer_add(&copy, &(uint32_t){ FP_XSTATE_MAGIC2 }, FP_XSTATE_MAGIC2_SIZE);
	struct _fpx_sw_bytes marks = { size > LEGACY_BYTES ? FP_XSTATE_MAGIC1 : 0, (uint32_t)copy.count,
				       in_use | 3, (uint32_t)size };
	memcpy(copy.items + LEGACY_BYTES - sizeof marks, &marks, sizeof marks);
	return copy;
}

struct signal_frame {
	uint64_t return_address;
	uint64_t flags, link;
	stack_t alternate_stack;
	struct sigcontext context;
	uint64_t signal_mask;
	siginfo_t information;
};

bool registers_are_in_handler(int32_t tid, int memory, const struct registers *registers,
			      uint64_t signal_return)
{
	// A handler runs with more signals blocked than its frame holds. That tells it from a frame left
	// behind.
	uint64_t mask = 0, words[SEARCHED_STACK_WORDS];
	if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) < 0 || !mask)
		return false;
	ssize_t got = pread(memory, words, sizeof words, (off_t)(registers->general.rsp & -sizeof *words));
	size_t to_mask = offsetof(struct signal_frame, signal_mask) / sizeof *words;
	for (size_t i = 0; got > 0 && i + to_mask < (size_t)got / sizeof *words; i++)
		if (words[i] == signal_return && words[i + to_mask] != mask && !(words[i + to_mask] & ~mask))
			return true;
	return false;
}

uint64_t registers_prepare_call(int32_t tid, int memory, const struct registers *saved, uint64_t signal_mask,
				uint64_t stack_top, uint64_t signal_return, uint64_t function,
				const uint64_t arguments[2])
{
	SCOPED(array) struct buffer extended = extended_for_frame(&saved->extended);
	uint64_t extended_at = (stack_top - extended.count) & -(uint64_t)XSAVE_ALIGNMENT;
	uint64_t frame_at = ((extended_at - sizeof(struct signal_frame)) & -UINT64_C(16)) - sizeof(uint64_t);

	struct user_regs_struct general = registers_settled(saved).general;
	struct signal_frame frame = {
		.return_address = signal_return,
		.alternate_stack.ss_flags = INVALID_STACK_FLAGS,
#define X(name) .name = general.name,
		.context = { X(r8) X(r9) X(r10) X(r11) X(r12) X(r13) X(r14) X(r15) X(rdi) X(rsi) X(rbp) X(rbx)
				     X(rdx) X(rax) X(rcx) X(rsp) X(rip) X(eflags) X(cs)
					     .__fpstate_word = extended_at },
#undef X
		.signal_mask = signal_mask,
	};
	general.rip = function;
	general.rsp = frame_at;
	general.rdi = arguments[0];
	general.rsi = arguments[1];
	general.eflags &= ~(uint64_t)FLAG_DIRECTION;
	bool ready = remote_write(memory, extended_at, extended.items, extended.count) &&
		     remote_write(memory, frame_at, &frame, sizeof frame) &&
		     ptrace(PTRACE_SETREGS, tid, NULL, &general) == 0;
	return ready ? frame_at + sizeof(uint64_t) : 0;
}
#endif
