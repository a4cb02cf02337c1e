/// Reads and changes the registers in a signal handler's context on aarch64; see agent/stop/context.h.
#pragma once

#include "agent/core/nolibc.h"
#include "wire/scan.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>

enum {
	CONTEXT_CALL_BYTES = 4,
	CONTEXT_GENERAL_COUNT = 31,
	/// The lower halves of these vector registers live through calls, and compilers keep pointers there.
	CONTEXT_FIRST_KEPT = 8,
	CONTEXT_KEPT_COUNT = 8,
};

/// The kernel has its own.
#define CONTEXT_RETURN NULL

static inline uintptr_t context_own_thread_pointer(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static inline bool context_is_call_at(uintptr_t address)
{
	return nolibc_readable(address & -8) && *(const uint32_t *)address == SYSTEM_CALL_INSTRUCTION;
}

static inline bool context_is_in_call(const ucontext_t *context)
{
	return context_is_call_at(context->uc_mcontext.pc) ||
	       context_is_call_at(context->uc_mcontext.pc - CONTEXT_CALL_BYTES);
}

static inline bool context_is_after_call(const ucontext_t *context)
{
	return context_is_call_at(context->uc_mcontext.pc - CONTEXT_CALL_BYTES);
}

static inline void context_save(const ucontext_t *context, struct scan_thread *thread)
{
	const mcontext_t *machine = &context->uc_mcontext;
	memcpy(thread->registers, machine->regs, sizeof machine->regs);
	thread->stack_pointer = machine->sp;
	const struct fpsimd_context *vectors = (const void *)machine->__reserved;
	uint64_t *rest = thread->registers + CONTEXT_GENERAL_COUNT;
	if (vectors->head.magic != FPSIMD_MAGIC)
		return;
	// In a call, the others are full of stale pointers.
	if (!context_is_in_call(context))
		memcpy(rest, vectors->vregs, sizeof vectors->vregs);
	else
		for (int i = 0; i < CONTEXT_KEPT_COUNT; i++)
			rest[i] = (uint64_t)vectors->vregs[CONTEXT_FIRST_KEPT + i];
}

static inline void context_save_own_vectors(struct scan_thread *thread)
{
	__asm__ volatile("stp d8, d9, [%0]\n\t"
			 "stp d10, d11, [%0, 16]\n\t"
			 "stp d12, d13, [%0, 32]\n\t"
			 "stp d14, d15, [%0, 48]"
			 :
			 : "r"(thread->registers + SCAN_REGISTER_WORDS - CONTEXT_KEPT_COUNT)
			 : "memory");
}

static inline uintptr_t context_pc(const ucontext_t *context)
{
	return context->uc_mcontext.pc;
}

static inline uintptr_t context_sp(const ucontext_t *context)
{
	return context->uc_mcontext.sp;
}

static inline void context_arguments(const ucontext_t *context, long arguments[6])
{
	memcpy(arguments, context->uc_mcontext.regs, 6 * sizeof *arguments);
}

static inline long context_result(const ucontext_t *context)
{
	return (long)context->uc_mcontext.regs[0];
}

static inline void context_set_result(ucontext_t *context, uintptr_t pc, long result)
{
	context->uc_mcontext.pc = pc;
	context->uc_mcontext.regs[0] = (uint64_t)result;
}

static inline void context_locals(struct scan_thread *thread, size_t bytes)
{
	// The thread's descriptor starts at the handle. Its variables follow it, after two words.
	uintptr_t pointer = context_own_thread_pointer();
	thread->locals_start = thread->handle;
	thread->locals_end = pointer + bytes;
	thread->descriptor_end = pointer + 2 * sizeof pointer;
}
