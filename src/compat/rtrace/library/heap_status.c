/// With SP_RTRACE_MALLINFO set, tells the trace the state of glibc's heap as the process exits.
#include "compat/rtrace/library/marks.h"

#include <heaptally.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

static bool is_wanted;
static uintptr_t bottom;

/// Others' constructors may have allocated already, so the break need not be the bottom.
__attribute__((constructor)) static void note_bottom(void)
{
	is_wanted = getenv("SP_RTRACE_MALLINFO");
	if (is_wanted)
		bottom = (uintptr_t)sbrk(0) - (size_t)mallinfo2().arena;
}

__attribute__((destructor)) static void tell_status(void)
{
	if (!is_wanted)
		return;
	struct mallinfo2 heap = mallinfo2();
	const size_t fields[] = { (size_t)getpid(), bottom,       (uintptr_t)sbrk(0), heap.arena,
				  heap.ordblks,     heap.smblks,  heap.hblks,         heap.hblkhd,
				  heap.usmblks,     heap.fsmblks, heap.uordblks,      heap.fordblks,
				  heap.keepcost };
	char mark[256] = HEAP_MARK_PREFIX;
	size_t length = sizeof HEAP_MARK_PREFIX - 1;
	for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
		length += (size_t)snprintf(mark + length, sizeof mark - length, "%zx ", fields[i]);
	heaptally_mark(mark);
}
