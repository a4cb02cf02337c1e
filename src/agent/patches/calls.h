/// Records one call of a patched allocation function, whatever its shape. Such functions call one
/// another, so the guard is always held, and only the outermost call counts.
#pragma once

#include "agent/core/heap.h"
#include "agent/core/modules.h"
#include "agent/patches/patch.h"
#include "wire/trackers.h"

#include <string.h>

enum {
	SHAPE_ARGUMENT_COUNT = 4
};

struct call {
	uintptr_t arguments[SHAPE_ARGUMENT_COUNT];
	struct resizing resizing; ///< Used for every action.
	size_t size;
	uint64_t skip_bytes;
};

/// The personality routine of a frame that exists only inside the guard: leaves that when an exception
/// passes.
HIDDEN int call_unwound(int version, int actions);
#define CALL_PERSONALITY ".cfi_personality 0x1b, call_unwound\n"

/// For CALL_MAPS and the actions after it, inside the guard.
void mapping_call_begin(struct thread *self, const struct call *call, enum call_action action,
			struct caller caller);
void mapping_call_end(struct thread *self, const struct call *call, enum call_action action, uintptr_t result,
		      struct caller caller);

/// `call` holds the arguments. `frame` is the hook's. False if the call is not recorded, and needs no end.
static INLINE bool call_begin(struct call *call, enum call_action action, const struct call_shape *shape,
			      uintptr_t frame, uintptr_t return_address)
{
	const void *block = (const void *)call->arguments[shape->block];
	size_t size = call->arguments[shape->size];
	call->size = shape->count == NO_ARGUMENT ? size : heap_product(call->arguments[shape->count], size);
	bool releases = action >= CALL_RESIZES && action < CALL_MAPS;
	if (action == CALL_FREES && unlikely(return_address - agent.loader_start < agent.loader_bytes))
		modules_loader_freed(block);
	if (action < CALL_MAPS && (!releases || heap_free_passes(block)) &&
	    (action == CALL_FREES || heap_is_paused()))
		return false;
	struct thread *self = thread_enter_at(frame);
	if (!self)
		return false;

	if (action >= CALL_MAPS)
		mapping_call_begin(self, call, action, (struct caller){ return_address });
	bool announced =
		releases && heap_releasing(self, action == CALL_FREES ? RECORD_FREE : RECORD_RESIZING, block);
	call->resizing = (struct resizing){ self, block, announced };
	// The hooks of libc would count the same bytes towards the next sample again.
	call->skip_bytes = self->skip_bytes;
	self->skip_bytes = 0;
	return true;
}

static INLINE void call_end(const struct call *call, enum call_action action, const struct call_shape *shape,
			    uintptr_t result, struct caller caller)
{
	struct thread *self = call->resizing.self;
	self->skip_bytes = call->skip_bytes;
	void *block = (void *)call->arguments[shape->block];
	size_t size = call->size, extra = call->arguments[2];
	switch (action) {
	case CALL_ALLOCATES:
		heap_allocated(self, (void *)result, size, shape->entry, caller);
		break;
	case CALL_ALLOCATES_INTO:
		heap_allocated(self, (int)result || !block ? NULL : *(void **)block, size, shape->entry,
			       caller);
		break;
	case CALL_ALLOCATES_STRING:
		block = (void *)result == block ? NULL : (void *)result;
		heap_allocated(self, block, block ? strlen(block) + 1 : 0, shape->entry, caller);
		break;
	case CALL_RESIZES:
		heap_resize_end(call->resizing, (void *)result, size, shape->entry, caller);
		break;
	case CALL_RESIZES_IN_PLACE:
		heap_resize_end(call->resizing, result >= size ? block : NULL,
				result - size > extra ? size + extra : result, shape->entry, caller);
		break;
	case CALL_MAPS:
	case CALL_UNMAPS:
	case CALL_REMAPS:
		mapping_call_end(self, call, action, result, caller);
		thread_leave(self);
		break;
	case CALL_FREES:
	case CALL_PREPARES:
		thread_leave(self);
	}
}
