/// Describes code without unwind tables on x86-64. There is none: signal returns and linker stubs have
/// tables.
#if defined(__x86_64__)
#include "unwind/cfi.h"

bool cfi_describe_known_code(uintptr_t pc, struct cfi_entry *entry, struct cfi_row *row)
{
	(void)pc, (void)entry, (void)row;
	return false;
}
#endif
