/// Raw system calls, the cycle counter and relocation types on x86-64, for wire/system.h.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#define NATIVE_MACHINE EM_X86_64
/// In DWARF's numbering.
#define FRAME_POINTER_REGISTER 6
/// The kernel trusts the cycle counter to agree between cores if this is its clock source.
#define CYCLE_CLOCK_SOURCE "tsc"

static inline __attribute__((always_inline)) long system_call(long number, long a, long b, long c, long d,
							      long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/// Reads the counter once all earlier instructions are done.
static inline uint64_t cycles_read(void)
{
	uint32_t low, high;
	__asm__ volatile("lfence\n\trdtsc" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
}

/// Gives 0, but not before `value` is known. A load whose address has it added comes after the value.
static inline uint64_t zero_after(uint64_t value)
{
	__asm__ volatile("andq $0, %0" : "+r"(value) : : "cc");
	return value;
}

/// For a line that another core last read.
static inline void prefetch_for_write(const void *address)
{
	__asm__("prefetchw %0" : : "m"(*(const char *)address));
}

/// Whether it stores a symbol's plain address.
static inline bool relocation_binds_address(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

/// For a return address of any process.
static inline uint64_t address_without_signature(uint64_t value)
{
	return value;
}
