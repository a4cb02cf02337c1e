/// Reads and changes the registers in a signal handler's context on x86-64; see agent/stop/context.h.
#pragma once

#include "wire/scan.h"
#include "wire/system.h"

#include <string.h>
#include <ucontext.h>

enum {
	CONTEXT_RED_ZONE_BYTES = 128,
	CONTEXT_CALL_BYTES = 2,
};

/// gcc has __builtin_thread_pointer() for this processor only from version 11.
static inline uintptr_t context_own_thread_pointer(void)
{
	uintptr_t pointer;
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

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

static inline bool context_is_after_call(const ucontext_t *context)
{
	return (uintptr_t)context->uc_mcontext.gregs[REG_RCX] == context_pc(context);
}

static inline void context_save(const ucontext_t *context, struct scan_thread *thread)
{
	const mcontext_t *machine = &context->uc_mcontext;
	// In the order that ptrace gives, which the collector's unwinder expects.
	static const uint8_t order[REG_RSP] = { REG_R15, REG_R14, REG_R13, REG_R12, REG_RBP,
						REG_RBX, REG_R11, REG_R10, REG_R9,  REG_R8,
						REG_RAX, REG_RCX, REG_RDX, REG_RSI, REG_RDI };
	for (int i = 0; i < REG_RSP; i++)
		thread->registers[i] = (uint64_t)machine->gregs[order[i]];
	// No vector register lives through a call, and they are full of stale pointers.
	if (machine->fpregs && !context_is_in_call(context))
		memcpy(thread->registers + REG_RSP, machine->fpregs->_xmm, sizeof machine->fpregs->_xmm);
	thread->stack_pointer = (uint64_t)machine->gregs[REG_RSP] - CONTEXT_RED_ZONE_BYTES;
}

static inline void context_save_own_vectors(struct scan_thread *thread)
{
	(void)thread;
}

static inline uintptr_t context_sp(const ucontext_t *context)
{
	return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

static inline void context_arguments(const ucontext_t *context, long arguments[6])
{
	static const int order[] = { REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9 };
	for (int i = 0; i < 6; i++)
		arguments[i] = context->uc_mcontext.gregs[order[i]];
}

static inline long context_result(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RAX];
}

static inline void context_set_result(ucontext_t *context, uintptr_t pc, long result)
{
	context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
	context->uc_mcontext.gregs[REG_RAX] = result;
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
