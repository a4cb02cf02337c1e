/// Records the calls of mmap, munmap, mremap, brk and sbrk, in every recording, so that each resident page
/// has an owner. The program's own are the resource `mapping`, which `--track mapping` lists. Of an
/// allocator's, only the addresses are sent.
#include "agent/resources/mapping.h"

#include "agent/core/real.h"
#include "agent/core/rss_sync.h"
#include "agent/core/writer.h"
#include "agent/resources/tracker.h"

static struct resource_type mappings[] = { { "mapping", "ranges from mmap, mremap and brk" } };

/// The code of the patched allocators. Further ones go without.
static struct {
	uintptr_t start, bytes;
} allocator_code[16];
static _Atomic size_t allocator_count;
static atomic_bool has_told_of_lazy_free;

void mapping_add_allocator(const struct link_map *object)
{
	size_t count = 0;
	const Elf64_Phdr *segments = object_segments(object, &count);
	for (size_t i = 0; segments && i < count; i++) {
		if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_X))
			continue;
		size_t row = allocator_count++;
		if (row >= LENGTH(allocator_code))
			return;
		allocator_code[row].start = object->l_addr + segments[i].p_vaddr;
		allocator_code[row].bytes = segments[i].p_memsz;
	}
}

/// All that the library of malloc() maps is the heap, also from its own threads and constructors, and in the
/// calls that sampling lets pass.
static bool is_allocators(struct caller caller)
{
	return real.allocator && real.allocator != objects_first() &&
	       object_segment_at(real.allocator, caller.pc);
}

static bool may_be_allocators(struct caller caller)
{
	for (size_t i = 0; i < allocator_count && i < LENGTH(allocator_code); i++)
		if (caller.pc - allocator_code[i].start < allocator_code[i].bytes)
			return true;
	return is_allocators(caller);
}

/// The calling thread, if it is an allocator that has been called from a hook. It is then between two
/// records.
static struct thread *thread_inside_allocator(struct caller caller)
{
	struct thread *self = thread_current;
	bool is_nested = self->guard > FRAME_MARK() && self->generation == *agent.generation;
	return is_nested && may_be_allocators(caller) ? self : NULL;
}

static void put_allocator_record(struct thread *self, struct allocator_record record)
{
	writer_put(self, RECORD_ALLOCATOR, &record, sizeof record);
}

static void report_heap_change(struct thread *self, struct mapping_change change, struct caller caller)
{
	bool is_new = change.action == MAPPING_MAP || change.action == MAPPING_MOVED;
	put_allocator_record(self, (struct allocator_record){ ALLOCATOR_RANGE, is_new ? caller.pc : 0,
							      change.start, change.bytes });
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
	if (change.action == MAPPING_UNMAP && change.bytes >> RSS_SYNC_MIN_BITS)
		rss_sync_before_release(self, change.bytes); // The resident peak may be right now.
	if (is_allocators(caller) || (change.action == MAPPING_UNMAP && may_be_allocators(caller)))
		report_heap_change(self, change, caller);
	writer_put(self, RECORD_MAPPING, &change, sizeof change);
}

static void report(struct mapping_change change, struct caller caller)
{
	struct thread *self = thread_enter();
	struct thread *nested = self ? NULL : thread_inside_allocator(caller);
	if (self) {
		mapping_report(self, change, caller);
	} else if (nested) {
		report_heap_change(nested, change, caller);
		change.slot = SITE_SLOT_NONE;
		writer_put(nested, RECORD_MAPPING, &change, sizeof change);
	}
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

__typeof__(mapping_real_mmap) mapping_real_mmap;

void *mapping_mmap(void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	rss_sync_before_mapping(bytes, protection, flags);
	return mapped(mapping_real_mmap(wanted, bytes, protection, flags, fd, offset), bytes, flags,
		      CALLER());
}

__typeof__(mapping_real_mmap64) mapping_real_mmap64;

void *mapping_mmap64(void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	rss_sync_before_mapping(bytes, protection, flags);
	return mapped(mapping_real_mmap64(wanted, bytes, protection, flags, fd, offset), bytes, flags,
		      CALLER());
}

__typeof__(mapping_real_munmap) mapping_real_munmap;

int mapping_munmap(void *start, size_t bytes)
{
	if (mapping_can_unmap((uintptr_t)start, bytes, nolibc_page_bytes()))
		report((struct mapping_change){ (uintptr_t)start, mapping_round(bytes, nolibc_page_bytes()),
						MAPPING_UNMAP },
		       CALLER());
	return mapping_real_munmap(start, bytes);
}

__typeof__(mapping_real_mremap) mapping_real_mremap;

void *mapping_mremap(void *old, size_t old_bytes, size_t bytes, int flags, void *wanted)
{
	size_t page_bytes = nolibc_page_bytes();
	report((struct mapping_change){ (uintptr_t)old,
					mapping_released_by_move(old_bytes, (unsigned)flags, page_bytes),
					MAPPING_MOVING },
	       CALLER());
	void *start = mapping_real_mremap(old, old_bytes, bytes, flags, wanted);
	if (start != MAP_FAILED)
		report((struct mapping_change){ (uintptr_t)start, mapping_round(bytes, page_bytes),
						MAPPING_MOVED },
		       CALLER());
	return start;
}

/// libc's `sbrk` may call `brk` through our hook, which must then leave the reporting to it.
static THREAD_LOCAL bool is_in_sbrk;

__typeof__(mapping_real_sbrk) mapping_real_sbrk;

void *mapping_sbrk(intptr_t change)
{
	is_in_sbrk = true;
	char *old = mapping_real_sbrk(change);
	is_in_sbrk = false;
	if (change && (intptr_t)old != -1)
		report(mapping_move_break((uintptr_t)old, (uintptr_t)(old + change)), CALLER());
	return old;
}

__typeof__(mapping_real_brk) mapping_real_brk;

int mapping_brk(void *end)
{
	uintptr_t old = (uintptr_t)SYSTEM(brk, 0);
	int result = mapping_real_brk(end);
	uintptr_t now = (uintptr_t)SYSTEM(brk, 0);
	if (now != old && !is_in_sbrk)
		report(mapping_move_break(old, now), CALLER());
	return result;
}

__typeof__(mapping_real_madvise) mapping_real_madvise;

int mapping_madvise(void *start, size_t bytes, int advice)
{
	if (advice == MADV_DONTNEED)
		rss_sync_before_discard(bytes);
	if (advice == MADV_FREE && !has_told_of_lazy_free) {
		struct thread *self = thread_enter(),
			      *writer = self ? self : thread_inside_allocator(CALLER());
		if (writer) {
			put_allocator_record(writer, (struct allocator_record){ ALLOCATOR_FREES_LAZILY });
			has_told_of_lazy_free = true;
		}
		thread_leave(self);
	}
	return mapping_real_madvise(start, bytes, advice);
}

static void start_tracker(struct thread *self)
{
	bool is_listed = agent.settings.trackers & TRACKER_BIT(mapping);
	mappings->traits = RESOURCE_SIZED | (is_listed ? 0 : RESOURCE_UNLISTED);
	resource_declare(self, mappings);
	has_told_of_lazy_free = false;
	struct definition first = objects_find(objects_first(), "malloc");
	bool is_programs = first.object == objects_first();
	put_allocator_record(self, (struct allocator_record){ ALLOCATOR_OF_MALLOC,
							      is_programs ? (uintptr_t)first.object->l_ld
									  : (uintptr_t)real.malloc });
}

void mapping_hook_replacements(void)
{
	static const struct redirection rows[] = { MAPPING_ROWS };
	if (objects_find(objects_first(), "mmap").object != objects_libc())
		redirect(NULL, rows, LENGTH(rows));
}

const struct tracker mapping_tracker = { .start = start_tracker };
