/// On x86-64, libc's end of a signal handler and the linker's stubs all have unwind tables.
#if defined(__x86_64__)
#include "unwind/cfi.h"

bool cfi_describe_known_code(uintptr_t pc, struct cfi_entry *entry, struct cfi_row *row)
{
	(void)pc, (void)entry, (void)row;
	return false;
}
#endif
