/// Registers, frame layout and call instructions of x86-64, as unwind/arch.h lists them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_COUNT = 17,
	SLOT_UNIT_BYTES = 1,
	FRAME_RECORD_IS_ON_TOP = true,
};

#define FRAME_MARK() ((uintptr_t)__builtin_frame_address(0))

#define CALLER() \
	((struct caller){ .pc = (uintptr_t)__builtin_return_address(0), \
			  .sp = (uintptr_t)__builtin_frame_address(0) + 16, \
			  .fp = *(uintptr_t *)__builtin_frame_address(0) })

// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes them.
static inline __attribute__((always_inline)) uintptr_t registers_capture(uintptr_t values[REGISTER_COUNT])
{
	uintptr_t pc;
	__asm__ volatile("movq %%rbx, 24(%1)\n\t"
			 "movq %%rbp, 48(%1)\n\t"
			 "movq %%rsp, 56(%1)\n\t"
			 "movq %%r12, 96(%1)\n\t"
			 "movq %%r13, 104(%1)\n\t"
			 "movq %%r14, 112(%1)\n\t"
			 "movq %%r15, 120(%1)\n\t"
			 "leaq 0(%%rip), %0"
			 : "=a"(pc)
			 : "D"(values)
			 : "memory");
	return pc;
}

static inline uintptr_t return_address_clean(uintptr_t value)
{
	return value;
}

static inline uintptr_t return_address_stored(const uintptr_t *word, uintptr_t address)
{
	(void)word;
	return address;
}

static inline bool follows_call(uintptr_t address, uintptr_t earliest)
{
	const uint8_t *code = (const uint8_t *)address;
	if (address - earliest < 7)
		return false;
	// A direct call, or an indirect one (FF /2) of any length.
	for (int length = 2; length <= 7; length++)
		if (code[-length] == 0xff && (code[1 - length] & 0x38) == 0x10)
			return true;
	return code[-5] == 0xe8;
}

static inline bool follows_frame_setup(uintptr_t address, uintptr_t earliest)
{
	for (uintptr_t at = address - 3; at >= earliest && address - at < 32; at--) {
		const uint8_t *code = (const uint8_t *)at;
		if (code[0] == 0x48 && code[1] == 0x89 && code[2] == 0xe5) // mov %rsp, %rbp
			return true;
	}
	return false;
}
