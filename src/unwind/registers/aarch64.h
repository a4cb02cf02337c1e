/// Registers, frame layout and call instructions of aarch64, as unwind/arch.h lists them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	REGISTER_FP = 29,
	REGISTER_LINK = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT = 33,
	SLOT_UNIT_BYTES = 8, ///< Registers are saved below the locals, however large those are.
	FRAME_RECORD_IS_ON_TOP = false,
};

#ifdef __clang__
#define FRAME_MARK() ((uintptr_t)__builtin_sponentry())
#else
#define FRAME_MARK() ((uintptr_t)__builtin_dwarf_cfa())
#endif

#define CALLER() \
	((struct caller){ .pc = (uintptr_t)__builtin_return_address(0), \
			  .sp = FRAME_MARK(), \
			  .fp = *(uintptr_t *)__builtin_frame_address(0) })

// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes them.
static inline __attribute__((always_inline)) uintptr_t registers_capture(uintptr_t values[REGISTER_COUNT])
{
	register uintptr_t *place __asm__("x0") = values;
	register uintptr_t pc __asm__("x1");
	__asm__ volatile(".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30\n\t"
			 "str x\\n, [%1, 8 * \\n]\n\t"
			 ".endr\n\t"
			 "mov %0, sp\n\t"
			 "str %0, [%1, 8 * 31]\n\t"
			 "adr %0, ."
			 : "=&r"(pc)
			 : "r"(place)
			 : "memory");
	return pc;
}

static inline uintptr_t return_address_clean(uintptr_t value)
{
	register uintptr_t link __asm__("x30") = value;
	__asm__("hint #7" : "+r"(link)); // xpaclri, which older processors pass over.
	return link;
}

static inline uintptr_t return_address_stored(const uintptr_t *word, uintptr_t address)
{
	(void)address;
	return *word;
}

static inline bool follows_call(uintptr_t address, uintptr_t earliest)
{
	if (address - earliest < 4 || address % 4)
		return false;
	// bl, or blr with or without authentication.
	uint32_t instruction = ((const uint32_t *)address)[-1];
	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

static inline bool follows_frame_setup(uintptr_t address, uintptr_t earliest)
{
	for (uintptr_t at = (address & -4) - 4; at >= earliest && address - at < 64; at -= 4)
		if (*(const uint32_t *)at == 0x910003fd) // mov x29, sp
			return true;
	return false;
}
