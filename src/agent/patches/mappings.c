/// Records the calls of patched functions that the user has named as wrappers of mmap, munmap and mremap.
#include "agent/patches/calls.h"
#include "agent/resources/mapping.h"

enum {
	ARGUMENT_START,
	ARGUMENT_BYTES,
	ARGUMENT_NEW_BYTES,
	ARGUMENT_FLAGS,
};

void mapping_call_begin(struct thread *self, const struct call *call, enum call_action action,
			struct caller caller)
{
	uintptr_t start = call->arguments[ARGUMENT_START], bytes = call->arguments[ARGUMENT_BYTES];
	unsigned flags = (unsigned)call->arguments[ARGUMENT_FLAGS];
	size_t page_bytes = nolibc_page_bytes();
	if (action == CALL_UNMAPS && mapping_can_unmap(start, bytes, page_bytes))
		mapping_report(
			self,
			(struct mapping_change){ start, mapping_round(bytes, page_bytes), MAPPING_UNMAP },
			caller);
	if (action == CALL_REMAPS)
		mapping_report(self,
			       (struct mapping_change){ start,
							mapping_released_by_move(bytes, flags, page_bytes),
							MAPPING_MOVING },
			       caller);
}

void mapping_call_end(struct thread *self, const struct call *call, enum call_action action, uintptr_t result,
		      struct caller caller)
{
	uintptr_t bytes = call->arguments[action == CALL_MAPS ? ARGUMENT_BYTES : ARGUMENT_NEW_BYTES];
	struct mapping_change change = { result, mapping_round(bytes, nolibc_page_bytes()), MAPPING_MOVED };
	if (action == CALL_MAPS) {
		change.action = MAPPING_MAP;
		change.kind = mapping_kind_of((unsigned)call->arguments[ARGUMENT_FLAGS]);
	}
	// Such functions report failure in many ways, none of which looks like a page.
	if (action != CALL_UNMAPS && result && mapping_can_unmap(result, bytes, nolibc_page_bytes()))
		mapping_report(self, change, caller);
}
