/// Records one call of a patched allocation function, whatever its shape. Such functions call one
/// another, so the guard is always held, and only the outermost call counts.
#pragma once

#include "agent/hooks/heap.h"
#include "agent/modules.h"
#include "agent/patches/patch.h"
#include "wire/trackers.h"

enum {
	SHAPE_ARGUMENT_COUNT = 4
};

struct call {
	uintptr_t arguments[SHAPE_ARGUMENT_COUNT];
	struct resizing resizing; ///< Its `self` is NULL, for every action, if the call is not recorded.
	size_t size;
	uint64_t skip_bytes;
};

/// `call` holds the arguments, and lies on the stack above the frames of the real call.
static INLINE void call_begin(struct call *call, enum call_action action, const struct call_shape *shape,
			      uintptr_t return_address)
{
	const void *block = (const void *)call->arguments[shape->block];
	size_t size = call->arguments[shape->size];
	call->size = shape->count == NO_ARGUMENT ? size : heap_product(call->arguments[shape->count], size);
	call->resizing.self = NULL;
	if (action == CALL_FREES) {
		if (unlikely(return_address - agent.loader_start < agent.loader_bytes))
			modules_loader_freed(block);
		if (heap_free_passes(block))
			return;
		heap_releasing(call->resizing.self = thread_enter(), RECORD_FREE, block);
	} else if (action == CALL_PREPARES) {
		call->resizing.self = agent.settings.trackers & TRACKER_BIT(mapping) ? thread_enter() : NULL;
	} else if (action == CALL_RESIZES || action == CALL_RESIZES_IN_PLACE) {
		if (!heap_free_passes(block) || !heap_is_paused())
			call->resizing = heap_resize_begin(block);
	} else if (!heap_is_paused() && !(size >> 46)) { // Such a size fails, perhaps by an exception.
		call->resizing.self = thread_enter();
	}

	struct thread *self = call->resizing.self;
	if (self) { // The hooks of libc would count the same bytes towards the next sample again.
		call->skip_bytes = self->skip_bytes;
		self->skip_bytes = 0;
	}
}

static INLINE void call_end(const struct call *call, enum call_action action, const struct call_shape *shape,
			    uintptr_t result, struct caller caller)
{
	struct thread *self = call->resizing.self;
	if (!self)
		return;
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
	case CALL_RESIZES:
		heap_resize_end(call->resizing, (void *)result, size, shape->entry, caller);
		break;
	case CALL_RESIZES_IN_PLACE:
		heap_resize_end(call->resizing, result >= size ? block : NULL,
				result - size > extra ? size + extra : result, shape->entry, caller);
		break;
	case CALL_FREES:
	case CALL_PREPARES:
		thread_leave(self);
	}
}
