/// Records allocations, resizes and frees, and has the macros that define allocator hooks. Each hook has
/// two parts: a tiny one that passes unrecorded calls straight on, and one that records. Arguments and
/// results are never changed.
#pragma once

#include "agent/core/event_filter.h"
#include "agent/core/rss_sync.h"
#include "agent/core/sampler.h"
#include "agent/core/sites.h"
#include "agent/core/writer.h"

/// Sizes have 48 bits in a record, which is more than an address space holds.
static INLINE void heap_put_block(struct thread *self, enum record_type type, const void *block, size_t size,
				  enum entry_point entry, struct caller caller)
{
	uint32_t slot = site_slot(self, HEAP_SITE(entry), caller, size);
	uint64_t *at = writer_reserve(self, 2);
	at[0] = record_word(type, (uintptr_t)block);
	at[1] = (uint64_t)size << 16 | slot;
	writer_publish(self, at + 2);
	rss_sync_note_block(block, size);
}

static INLINE bool heap_is_paused(void)
{
	return atomic_load_explicit(agent.mode, memory_order_relaxed) != MODE_RECORDING;
}

/// True if a call for `size` bytes needs no record and no guard.
static INLINE bool heap_allocation_passes(size_t size)
{
	struct thread *self = thread_current;
	if (size < self->skip_bytes) {
		self->skip_bytes -= size;
		return true;
	}
	return heap_is_paused();
}

static INLINE bool heap_free_passes(const void *block)
{
	return sampler_ignores(block) || atomic_load_explicit(agent.mode, memory_order_relaxed) == MODE_IDLE;
}

/// Records `block`, unless it or `self` is NULL, and leaves the guard.
static INLINE void heap_allocated(struct thread *self, const void *block, size_t size, enum entry_point entry,
				  struct caller caller)
{
	if (likely(self && block) &&
	    (likely(!self->needs_slow_path) || event_filter_accepts_alloc(self, block, size)))
		heap_put_block(self, RECORD_ALLOC, block, size, entry, caller);
	thread_leave(self);
}

/// Before the real call: once the block is released, another thread may be given its address.
/// False if nothing was recorded.
static INLINE bool heap_releasing(struct thread *self, enum record_type type, const void *block)
{
	if (unlikely(!self || !block) ||
	    (unlikely(self->needs_slow_path) && !event_filter_accepts_free(self, type, block)))
		return false;
	rss_sync_before_free(self, block);
	writer_put_short(self, type, (uintptr_t)block);
	return true;
}

struct resizing {
	struct thread *self;
	const void *old;
	bool announced;
};

static INLINE struct resizing heap_resize_begin(const void *old)
{
	struct thread *self = thread_enter();
	return (struct resizing){ self, old, heap_releasing(self, RECORD_RESIZING, old) };
}

/// A size of 0 frees the old block, whatever the result. Leaves the guard.
static INLINE void heap_resize_end(struct resizing resizing, const void *block, size_t size,
				   enum entry_point entry, struct caller caller)
{
	struct thread *self = resizing.self;
	if (self && block && !heap_is_paused() &&
	    (!self->needs_slow_path || event_filter_accepts_alloc(self, block, size))) {
		heap_put_block(self, resizing.announced ? RECORD_RESIZED : RECORD_ALLOC, block, size, entry,
			       caller);
	} else if (resizing.announced) {
		bool is_gone = block || !size;
		if (!is_gone && agent.settings.sample_bytes)
			sampler_remember(resizing.old);
		writer_put_short(self, RECORD_NOT_RESIZED, is_gone);
	}
	thread_leave(self);
}

/// On overflow, a size that no allocator grants.
static INLINE size_t heap_product(size_t count, size_t size)
{
	size_t product;
	return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

// `parameters` and `arguments` are lists in parentheses, and `next` is the real function.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define HOOK_ALLOCATE(linkage, name, next, entry, parameters, arguments, size) \
	static NOINLINE void *name##_recorded parameters \
	{ \
		struct thread *self = thread_enter(); \
		void *result = next arguments; \
		heap_allocated(self, result, size, entry, CALLER()); \
		return result; \
	} \
	linkage void *name parameters \
	{ \
		return heap_allocation_passes(size) ? next arguments : name##_recorded arguments; \
	}

/// For functions that return an error number, and store the block in `*out`.
#define HOOK_ALLOCATE_INTO(linkage, name, next, entry) \
	static NOINLINE int name##_recorded(void **out, size_t alignment, size_t size) \
	{ \
		struct thread *self = thread_enter(); \
		int error = next(out, alignment, size); \
		heap_allocated(self, error ? NULL : *out, size, entry, CALLER()); \
		return error; \
	} \
	linkage int name(void **out, size_t alignment, size_t size) \
	{ \
		return heap_allocation_passes(size) ? next(out, alignment, size) \
						    : name##_recorded(out, alignment, size); \
	}

/// One of the parameters is `block`, here and below.
#define HOOK_RESIZE(linkage, name, next, entry, parameters, arguments, size) \
	static NOINLINE void *name##_recorded parameters \
	{ \
		struct resizing resizing = heap_resize_begin(block); \
		void *result = next arguments; \
		heap_resize_end(resizing, result, size, entry, CALLER()); \
		return result; \
	} \
	linkage void *name parameters \
	{ \
		return heap_free_passes(block) && heap_allocation_passes(size) ? next arguments \
									       : name##_recorded arguments; \
	}

#define HOOK_FREE(linkage, name, next, parameters, arguments) \
	static NOINLINE void name##_recorded parameters \
	{ \
		struct thread *self = thread_enter(); \
		heap_releasing(self, RECORD_FREE, block); \
		next arguments; \
		thread_leave(self); \
	} \
	linkage void name parameters \
	{ \
		if (heap_free_passes(block)) \
			next arguments; \
		else \
			name##_recorded arguments; \
	}
// NOLINTEND(bugprone-macro-parentheses)
