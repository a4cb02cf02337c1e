/// `--track mapping`: records the program's own calls of mmap, munmap, mremap, brk and sbrk.
#include "agent/resources/mapping.h"

#include "agent/core/real.h"
#include "agent/core/rss_sync.h"
#include "agent/core/writer.h"
#include "agent/resources/tracker.h"

static struct resource_type mappings[] = { { "mapping", "ranges from mmap, mremap and brk",
					     RESOURCE_SIZED } };

/// What an allocator maps is the heap. Most of its calls are inside a hook's guard, but not those of its own
/// threads and constructors, nor those that sampling lets pass.
static bool is_allocators(struct caller caller)
{
	return real.allocator && real.allocator != objects_first() &&
	       object_segment_at(real.allocator, caller.pc);
}

static const char *entry_of(struct mapping_change change)
{
	return change.kind == MAPPING_BREAK ? "brk" : "mmap";
}

void mapping_report(struct thread *self, struct mapping_change change, struct caller caller)
{
	if (change.action == MAPPING_MAP || change.action == MAPPING_MOVED) {
		bool is_recorded = resources_are_recorded() && !is_allocators(caller);
		// An unrecorded range still replaces what was there.
		change.slot = is_recorded ? (uint16_t)resource_site(self, mappings, entry_of(change), caller)
					  : SITE_SLOT_NONE;
	}
	if (change.action == MAPPING_UNMAP && !is_allocators(caller))
		rss_sync_before_release(self, change.bytes); // The resident peak may be right now.
	writer_put(self, RECORD_MAPPING, &change, sizeof change);
}

static void report(struct mapping_change change, struct caller caller)
{
	struct thread *self = thread_enter();
	if (self)
		mapping_report(self, change, caller);
	thread_leave(self);
}

static void *mapped(void *start, size_t bytes, int flags, struct caller caller)
{
	if (start != MAP_FAILED)
		report((struct mapping_change){ (uintptr_t)start, mapping_round(bytes, nolibc_page_bytes()),
						MAPPING_MAP, mapping_kind_of((unsigned)flags) },
		       caller);
	return start;
}

TRACKER_HOOK(void *, mmap, (void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset))
{
	return mapped(real_mmap(wanted, bytes, protection, flags, fd, offset), bytes, flags, CALLER());
}

TRACKER_HOOK(void *, mmap64, (void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset))
{
	return mapped(real_mmap64(wanted, bytes, protection, flags, fd, offset), bytes, flags, CALLER());
}

TRACKER_HOOK(int, munmap, (void *start, size_t bytes))
{
	if (mapping_can_unmap((uintptr_t)start, bytes, nolibc_page_bytes()))
		report((struct mapping_change){ (uintptr_t)start, mapping_round(bytes, nolibc_page_bytes()),
						MAPPING_UNMAP },
		       CALLER());
	return real_munmap(start, bytes);
}

TRACKER_HOOK(void *, mremap, (void *old, size_t old_bytes, size_t bytes, int flags, void *wanted))
{
	size_t page_bytes = nolibc_page_bytes();
	report((struct mapping_change){ (uintptr_t)old,
					mapping_released_by_move(old_bytes, (unsigned)flags, page_bytes),
					MAPPING_MOVING },
	       CALLER());
	void *start = real_mremap(old, old_bytes, bytes, flags, wanted);
	if (start != MAP_FAILED)
		report((struct mapping_change){ (uintptr_t)start, mapping_round(bytes, page_bytes),
						MAPPING_MOVED },
		       CALLER());
	return start;
}

/// libc's `sbrk` may call `brk` through our hook, which must then leave the reporting to it.
static THREAD_LOCAL bool is_in_sbrk;

TRACKER_HOOK(void *, sbrk, (intptr_t change))
{
	is_in_sbrk = true;
	char *old = real_sbrk(change);
	is_in_sbrk = false;
	if (change && (intptr_t)old != -1)
		report(mapping_move_break((uintptr_t)old, (uintptr_t)(old + change)), CALLER());
	return old;
}

TRACKER_HOOK(int, brk, (void *end))
{
	uintptr_t old = (uintptr_t)SYSTEM(brk, 0);
	int result = real_brk(end);
	uintptr_t now = (uintptr_t)SYSTEM(brk, 0);
	if (now != old && !is_in_sbrk)
		report(mapping_move_break(old, now), CALLER());
	return result;
}

static const struct redirection hooks[] = {
	TRACKER_ROW(mmap),   TRACKER_ROW(mmap64), TRACKER_ROW(munmap),
	TRACKER_ROW(mremap), TRACKER_ROW(sbrk),   TRACKER_ROW(brk),
};

const struct tracker mapping_tracker = { TRACKER_TYPES(mappings), TRACKER_HOOKS(hooks) };
