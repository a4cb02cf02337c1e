/// Stops a process's threads for a leak scan, and describes them.
#include "graph/stop_threads.h"

#include "base/file.h"

#include <string.h>

_Static_assert((int)THREAD_REGISTER_WORDS == (int)SCAN_REGISTER_WORDS, "the registers are copied whole");

/// Inside a hook, a thread's block may be in nobody's table.
static bool is_outside_hooks(const void *context, const struct stopped_thread *thread)
{
	const struct scan_record *record = context;
	uint64_t distance = thread->registers.thread_pointer - record->thread_pointer, state, guard,
		 awaits_turn;
	return !thread_peek(thread, record->state_pointer + distance, &state) ||
	       !thread_peek(thread, state, &guard) || guard <= SCAN_GUARD_LIMIT ||
	       (thread_peek(thread, record->awaits_turn + distance, &awaits_turn) && awaits_turn);
}

struct process_stop *scan_stop_threads(int32_t pid, const struct scan_record *record,
				       const _Atomic uint32_t *is_cancelled)
{
	return process_stop_new(&(struct stop_request){ pid, record->own_tid, .has_agent = true,
							.is_at_safe_point = is_outside_hooks,
							.context = record, .is_cancelled = is_cancelled });
}

void scan_add_stopped_threads(struct scan *scan)
{
	const struct stop_result *stop = process_stop_result(scan->stop);
	struct stopped_process *stopped = &scan->stopped;
	scan->record.flags |= (stop->lacks_threads ? SCAN_THREADS_UNKNOWN : 0) |
			      (stop->has_unsafe_threads ? SCAN_INSIDE_ALLOCATOR : 0);
	for (size_t i = 0; i < stop->thread_count && stopped->threads.count; i++) {
		const struct thread_registers *registers = &stop->threads[i].registers;
		struct scan_thread *thread = array_extend(&stopped->threads, 1);
		// Each thread's descriptor and variables lie at the same distances from its thread pointer.
		const struct scan_thread *sender = stopped->threads.items;
		uint64_t distance = registers->thread_pointer - scan->record.thread_pointer;
		thread->tid = stop->threads[i].tid;
		thread->is_stopped = true;
		thread->handle = sender->handle + distance;
		thread->stack_pointer = registers->stack_bottom;
		thread->locals_start = sender->locals_start + distance;
		thread->locals_end = sender->locals_end + distance;
		thread->descriptor_end = sender->descriptor_end ? sender->descriptor_end + distance : 0;
		memcpy(thread->registers, registers->words, sizeof thread->registers);
		if (file_peek(thread->name, sizeof thread->name, "/proc/%d/comm", thread->tid))
			thread->name[strcspn(thread->name, "\n")] = '\0';
	}
}
