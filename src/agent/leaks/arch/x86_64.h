/// x86-64, for agent/leaks/context.h.
#pragma once

#include "wire/scan.h"
#include "wire/system.h"

#include <string.h>
#include <ucontext.h>

enum {
	CONTEXT_RED_ZONE_BYTES = 128,
	CONTEXT_CALL_BYTES = 2,
};

static inline uintptr_t context_pc(const ucontext_t *context)
{
	return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

/// The instruction leaves its own end in rcx, so no code has to be read.
static inline bool context_is_in_call(const ucontext_t *context)
{
	uintptr_t after = (uintptr_t)context->uc_mcontext.gregs[REG_RCX];
	return after == context_pc(context) || after == context_pc(context) + CONTEXT_CALL_BYTES;
}

static inline void context_save(const ucontext_t *context, struct scan_thread *thread)
{
	const mcontext_t *machine = &context->uc_mcontext;
	memcpy(thread->registers, machine->gregs, REG_RSP * sizeof *machine->gregs);
	// No vector register lives through a call, and they are full of stale pointers.
	if (machine->fpregs && !context_is_in_call(context))
		memcpy(thread->registers + REG_RSP, machine->fpregs->_xmm, sizeof machine->fpregs->_xmm);
	thread->stack_pointer = (uint64_t)machine->gregs[REG_RSP] - CONTEXT_RED_ZONE_BYTES;
}

static inline void context_save_own_vectors(struct scan_thread *thread)
{
	(void)thread;
}

static inline long context_call_cut_short(const ucontext_t *context, const struct sighting *seen)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	if (registers[REG_RAX] != -EINTR || registers[REG_RCX] != registers[REG_RIP])
		return -1;
	if (seen->pc == context_pc(context))
		return seen->number;
	const uint8_t *code = (const uint8_t *)context_pc(context) - 7;
	// mov $NUMBER, %eax; syscall
	if (context_pc(context) % 4096 < 7 || code[0] != 0xb8 || code[2] > 1 || code[3] || code[4])
		return -1;
	return code[1] | code[2] << 8;
}

static inline void context_restart(ucontext_t *context, long number, const struct sighting *seen)
{
	(void)seen;
	context->uc_mcontext.gregs[REG_RAX] = number;
	context->uc_mcontext.gregs[REG_RIP] -= CONTEXT_CALL_BYTES;
}

static inline void context_locals(struct scan_thread *thread, size_t bytes)
{
	// The size includes the thread's descriptor, which starts at the handle.
	const size_t descriptor_bytes = 2304;
	thread->locals_end = thread->handle + descriptor_bytes;
	thread->locals_start = thread->locals_end - (bytes > descriptor_bytes ? bytes : descriptor_bytes);
}

#define CONTEXT_RETURN context_return

/// Debuggers know a signal frame by these very instructions.
__attribute__((naked, unused)) static void context_return(void)
{
	__asm__("movq $15, %rax\n\tsyscall");
}
