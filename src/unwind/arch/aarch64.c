/// Describes the code without unwind tables on aarch64: the kernel's signal return and the linker's stubs.
#if defined(__aarch64__)
#include "unwind/host.h"

#include <stddef.h>
#include <sys/ucontext.h>

enum {
	SIGNAL_INFO_BYTES = 128,
	MAX_STUB_INSTRUCTIONS = 6,
};

/// 0 if there is none.
static uint32_t instruction_at(uintptr_t address)
{
	return unwind_host_readable(address & -8) ? *(const uint32_t *)address : 0;
}

static bool ends_handler(uintptr_t address)
{
	// mov x8, #SYS_rt_sigreturn; svc #0
	return instruction_at(address) == 0xd2801168 && instruction_at(address + 4) == 0xd4000001;
}

/// A stub only prepares x16 and x17, and jumps through one of them.
static bool is_in_stub(uintptr_t address)
{
	for (uintptr_t i = 0; i < MAX_STUB_INSTRUCTIONS; i++) {
		uint32_t instruction = instruction_at(address + 4 * i);
		if ((instruction & ~0x20u) == 0xd61f0200)
			return true;
		bool is_hint = (instruction & 0xfffff01f) == 0xd503201f;
		bool is_step = (instruction & 0x9f00001e) == 0x90000010 || // adrp
			       (instruction & 0xffc003de) == 0xf9400210 || // ldr
			       (instruction & 0xffc003de) == 0x91000210; // add
		if (!is_hint && !is_step)
			return false;
	}
	return false;
}

bool cfi_describe_known_code(uintptr_t pc, struct cfi_entry *entry, struct cfi_row *row)
{
	// Only the address of an interrupted instruction is odd.
	bool is_signal_frame = ends_handler(pc & -4) || (pc % 4 && ends_handler((pc & -4) - 4));
	if (!is_signal_frame && !(pc % 4 && is_in_stub(pc & -4)))
		return false;
	*entry = (struct cfi_entry){ .return_column = is_signal_frame ? REGISTER_PC : REGISTER_LINK,
				     .is_signal_frame = is_signal_frame };
	*row = (struct cfi_row){ .cfa.how = CFI_IS_OFFSET, .cfa_register = REGISTER_SP };
	// The kernel saves them in DWARF's order.
	for (int32_t column = 0, first = SIGNAL_INFO_BYTES + offsetof(ucontext_t, uc_mcontext.regs);
	     is_signal_frame && column < REGISTER_COUNT; column++)
		row->registers[column] = (struct cfi_location){ first + 8 * column, CFI_AT_OFFSET };
	return true;
}
#endif
