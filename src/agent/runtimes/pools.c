/// Tells the collector in which address ranges a language runtime keeps its objects.
#include "agent/runtimes/pools.h"

#include "agent/core/redirect.h"
#include "agent/core/writer.h"

#include <sys/mman.h>

enum {
	MIN_POOL_BYTES = 256 << 10
};

static void *(*next_mmap)(void *, size_t, int, int, int, off_t);
static int (*next_munmap)(void *, size_t);

void pool_report(struct thread *self, const void *start, size_t bytes, bool is_gone)
{
	if (!self)
		return;
	struct pool_record *record = writer_begin(self, sizeof *record);
	*record = (struct pool_record){ (uintptr_t)start, bytes, is_gone };
	writer_end(self, RECORD_POOL, sizeof *record);
}

/// A pool mostly grows within a hooked allocator. The guard is then a frame above ours, between two records.
static void report_from_anywhere(const void *start, size_t bytes, bool is_gone)
{
	struct thread *self = thread_enter(), *current = thread_current;
	bool is_nested = !self && current->guard > FRAME_MARK() && current->generation == *agent.generation;
	pool_report(is_nested ? current : self, start, bytes, is_gone);
	thread_leave(self);
}

static void *mapped(void *memory, size_t bytes, int flags, int needed)
{
	needed |= MAP_PRIVATE | MAP_ANONYMOUS;
	if (memory != MAP_FAILED && bytes >= MIN_POOL_BYTES && (flags & (needed | MAP_STACK)) == needed)
		report_from_anywhere(memory, bytes, false);
	return memory;
}

static void *mmap_any(void *at, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	return mapped(next_mmap(at, bytes, protection, flags, fd, offset), bytes, flags, 0);
}

static void *mmap_unreserved(void *at, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	return mapped(next_mmap(at, bytes, protection, flags, fd, offset), bytes, flags, MAP_NORESERVE);
}

static int hook_munmap(void *start, size_t bytes)
{
	if (bytes >= MIN_POOL_BYTES)
		report_from_anywhere(start, bytes, true);
	return next_munmap(start, bytes);
}

void pools_watch(struct link_map *object, bool only_unreserved)
{
	void *hook = only_unreserved ? (void *)mmap_unreserved : (void *)mmap_any;
	const struct redirection rows[] = {
		REDIRECTION("munmap", hook_munmap, next_munmap),
		REDIRECTION("mmap64", hook, next_mmap),
		REDIRECTION("mmap", hook, next_mmap),
	};
	for (size_t i = 0; i < LENGTH(rows); i++)
		redirect_import(object, &rows[i]);
}
