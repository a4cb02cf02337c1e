/// Raw system calls, the cycle counter and relocation types on aarch64, for wire/system.h.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#define NATIVE_MACHINE EM_AARCH64
/// In DWARF's numbering.
#define FRAME_POINTER_REGISTER 29
/// The kernel trusts the cycle counter to agree between cores if this is its clock source.
#define CYCLE_CLOCK_SOURCE "arch_sys_counter"
#define SYSTEM_CALL_INSTRUCTION 0xd4000001u

static inline __attribute__((always_inline)) long system_call(long number, long a, long b, long c, long d,
							      long e, long f)
{
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;
	register long x8 __asm__("x8") = number;
	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
			 : "memory");
	return x0;
}

/// Gives 0, but not before `value` is known. A load whose address has it added comes after the value.
static inline uint64_t zero_after(uint64_t value)
{
	__asm__ volatile("eor %0, %0, %0" : "+r"(value));
	return value;
}

/// Reads the counter once all earlier loads are done.
///
/// It may tick as seldom as every 40 ns, which is time enough for a block to pass to another thread. So this
/// returns only after the next tick, and whatever follows from the caller's event has a greater stamp.
static inline uint64_t cycles_read(void)
{
	uint64_t first, later;
	__asm__ volatile("dsb ishld\n\tisb\n\tmrs %0, cntvct_el0" : "=r"(first) : : "memory");
	do
		__asm__ volatile("mrs %0, cntvct_el0" : "=r"(later) : : "memory");
	while (later <= first);
	// Fences order only accesses to memory, so the reading is tied to one.
	__asm__ volatile("ldr xzr, [sp, %0]" : : "r"(zero_after(later)) : "memory");
	return first;
}

/// For a line that another core last read.
static inline void prefetch_for_write(const void *address)
{
	__builtin_prefetch(address, 1);
}

/// Whether it stores a symbol's plain address.
static inline bool relocation_binds_address(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

/// For a return address of any process.
static inline uint64_t address_without_signature(uint64_t value)
{
	register uint64_t link __asm__("x30") = value;
	__asm__("hint #7" : "+r"(link)); // xpaclri, which older processors pass over.
	return link;
}
