/// Lists a newly attached process's blocks for its collector.
///
/// The threads are stopped outside the agent's hooks, and stay so until the collector has read all that they
/// reported. Each block of the walk is then either in the collector's table, or older than the recording.
#include "inspect/older_blocks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "inspect/heap/heap_walk.h"
#include "inspect/live_process.h"
#include "inspect/walk_notes.h"
#include "launch/steer.h"
#include "wire/attach.h"
#include "wire/scan.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>

enum {
	ANSWER_LIMIT_MS = 2000,
	RANGES_PER_WRITE = 4096,
};

static bool is_outside_hooks(const void *context, const struct stopped_thread *thread)
{
	const int64_t *state_offset = context;
	uint64_t state, guard;
	return !*state_offset ||
	       !thread_peek(thread, thread->registers.thread_pointer + (uint64_t)*state_offset, &state) ||
	       !thread_peek(thread, state, &guard) || guard <= SCAN_GUARD_LIMIT;
}

struct list_writer {
	int fd;
	size_t count;
	struct older_range ranges[RANGES_PER_WRITE];
};

static struct error *flush(struct list_writer *writer)
{
	size_t count = writer->count;
	writer->count = 0;
	return file_write_all(writer->fd, writer->ranges, count * sizeof *writer->ranges);
}

static struct error *put(struct list_writer *writer, enum older_kind kind, uint64_t start, uint64_t bytes)
{
	writer->ranges[writer->count++] = (struct older_range){ start, bytes, kind };
	return writer->count == RANGES_PER_WRITE ? flush(writer) : NULL;
}

static struct error *write_list(const struct heap_walk *walk, bool is_whole, int fd)
{
	SCOPED(memory) struct list_writer *writer = NEW(struct list_writer);
	writer->fd = fd;
	ARRAY_EACH(block, &walk->blocks)
		TRY(put(writer, block->is_python ? OLDER_PYTHON_OBJECT : OLDER_BLOCK, block->start,
			block->size));
	ARRAY_EACH(pool, &walk->pools)
		TRY(put(writer, OLDER_POOL, pool->start, pool->end - pool->start));
	ARRAY_EACH(segment, &walk->segments)
		TRY(put(writer, OLDER_HEAP, segment->start, segment->end - segment->start));
	if (is_whole)
		TRY(put(writer, OLDER_ALL_KNOWN, 0, 0));
	return flush(writer);
}

static struct error *hand_over(const struct address *collector, int fd)
{
	SCOPED(memory) char *path = string_format("/proc/%d/fd/%d", getpid(), fd);
	SCOPED(fd) int connection = -1, carried = -1;
	TRY(steer_send(collector, STEER_OLDER_BLOCKS, path, &connection));
	if (poll(&(struct pollfd){ connection, POLLIN }, 1, ANSWER_LIMIT_MS) <= 0)
		return error_new("the collector did not answer in time");
	struct steering_answer answer;
	return steer_receive(connection, &answer, &carried);
}

static void show_walk(void *context, uint64_t done_bytes)
{
	const struct inspect_options *options = context;
	if (options->progress)
		options->progress(options->context, "walking the heap", done_bytes, 0);
}

struct error *older_blocks_report(int32_t pid, const struct address *collector, int64_t state_offset,
				  const struct inspect_options *options)
{
	SCOPED(inspected_process) struct inspected_process *process = NULL;
	TRY(inspected_process_open(pid, &process));
	// The files are searched before the stop, when it is not yet known whether Python has pools.
	const bool has_other_allocator = walk_notes_other_allocator(&process->areas, false),
		   has_other_beside_pools = walk_notes_other_allocator(&process->areas, true);
	SCOPED(fd) int fd = memfd_create("older blocks", MFD_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot make a file in memory");
	inspected_process_announce(process, options, false);
	TRY(inspected_process_stop(process, &(struct inspection_stop){ options->despite_transfer, NS_PER_S,
								       .has_agent = true, is_outside_hooks,
								       &state_offset }));
	const struct stop_result *stop = process_stop_result(process->stop);
	if (stop->lacks_threads)
		return error_new("one of its threads did not stop");
	SCOPED(array) ARRAY(uint64_t) pointers = { 0 };
	for (size_t i = 0; i < stop->thread_count; i++)
		array_add(&pointers, stop->threads[i].registers.thread_pointer);
	SCOPED(heap_walk) struct heap_walk walk = { 0 };
	heap_walk_read(&(struct heap_walk_input){ process->source, &process->areas, pointers.items,
						  pointers.count, .progress = show_walk, (void *)options },
		       &walk);
	if (walk.faults.count)
		return error_new("its heap does not make sense: %s", walk.faults.items->text);
	if (!walk.has_main_arena)
		return NULL;
	TRY(write_list(&walk, !(walk.pools.count ? has_other_beside_pools : has_other_allocator), fd));
	return hand_over(collector, fd);
}
