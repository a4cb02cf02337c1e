/// Stops the threads of a recorded process, and describes it from its agent's record and from /proc.
#include "graph/agent_process.h"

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

void agent_process_stop(struct agent_process *process, const _Atomic uint32_t *is_cancelled)
{
	const struct scan_record *record = &process->record;
	bool is_unasked = record->flags & SCAN_DESCRIBES;
	process->stop = process_stop_new(&(struct stop_request){
		process->pid, is_unasked ? 0 : record->own_tid,
		.has_agent = !is_unasked || record->flags & SCAN_LISTENS,
		.is_at_safe_point = is_outside_hooks, .context = record, .is_cancelled = is_cancelled });
}

/// `stopped` has only the sender so far.
static void add_stopped_threads(struct agent_process *process, struct stopped_process *stopped)
{
	const struct stop_result *stop = process_stop_result(process->stop);
	process->record.flags |= (stop->lacks_threads ? SCAN_THREADS_UNKNOWN : 0) |
				 (stop->has_unsafe_threads ? SCAN_INSIDE_ALLOCATOR : 0);
	if (!stopped->threads.count)
		return;
	const struct scan_thread sender = stopped->threads.items[0];
	if (process->record.flags & SCAN_DESCRIBES)
		stopped->threads.count = 0;
	for (size_t i = 0; i < stop->thread_count; i++) {
		const struct thread_registers *registers = &stop->threads[i].registers;
		struct scan_thread *thread = array_extend(&stopped->threads, 1);
		// Each thread's descriptor and variables lie at the same distances from its thread pointer.
		uint64_t distance = registers->thread_pointer - process->record.thread_pointer;
		thread->tid = stop->threads[i].tid;
		thread->is_stopped = true;
		thread->handle = sender.handle + distance;
		thread->pc = registers->pc;
		thread->stack_pointer = registers->stack_bottom;
		thread->locals_start = sender.locals_start + distance;
		thread->locals_end = sender.locals_end + distance;
		thread->descriptor_end = sender.descriptor_end ? sender.descriptor_end + distance : 0;
		memcpy(thread->registers, registers->words, sizeof thread->registers);
		if (file_peek(thread->name, sizeof thread->name, "/proc/%d/comm", thread->tid))
			thread->name[strcspn(thread->name, "\n")] = '\0';
	}
}

static void read_process(struct agent_process *process, struct scan *scan, struct module_cache *cache)
{
	struct stopped_process *stopped = &scan->stopped;
	const struct scan_record *record = &process->record;
	// When the first thread has ended, /proc shows the memory under the others only.
	int32_t pid = record->flags & SCAN_DESCRIBES ? proc_living_thread(process->pid)
		      : record->tid > 0              ? record->tid
						     : process->pid;
	SCOPED(live_memory) struct live_memory *memory = live_memory_new(pid, take_fd(&process->memory_fd));
	array_extend(&stopped->threads, record->thread_count);
	if (!memory || !proc_read_areas_with_sizes(pid, &stopped->areas) ||
	    !memory_source_peek(live_memory_source(memory), record->threads, stopped->threads.items,
				record->thread_count * sizeof(struct scan_thread))) {
		scan->failure = "its memory could not be read, as after a change of user or without /proc";
		return;
	}
	stopped->memory = live_memory_source(memory);
	if (process->stop)
		add_stopped_threads(process, stopped);
	stopped->threads_unknown = record->flags & SCAN_THREADS_UNKNOWN;
	if (!kernel_roots_read(pid, stopped->memory, record, &stopped->kernel_roots))
		scan->unread_places |= UNREAD_EPOLL;
	scan_read(scan, cache);
}

static const char *why_threads_run(const struct stop_result *stop)
{
	if (stop && stop->outcome == STOP_CALLS_UNSEEN)
		return "this kernel cannot stop its threads unnoticed at a snapshot (in place of gVisor, use "
		       "docker run --runtime=runc); its end is scanned all the same";
	if (stop && stop->outcome == STOP_WOULD_BE_NOTICED)
		return "one of its threads was waiting, at a snapshot, in a system call whose timeout a stop "
		       "would "
		       "have started over";
	return "its threads could not be stopped with ptrace at a snapshot (leave any debugger, or allow it "
	       "with "
	       "docker --cap-add=SYS_PTRACE or kernel.yama.ptrace_scope=1); its end is scanned all the same";
}

void agent_process_read(struct agent_process *process, struct scan *scan, struct module_cache *cache)
{
	const struct stop_result *stop = process->stop ? process_stop_result(process->stop) : NULL;
	process->has_disturbed_threads = stop && stop->has_disturbed_threads;
	if (process->record.flags & SCAN_OTHERS_RUN)
		scan->failure = why_threads_run(stop);
	else
		read_process(process, scan, cache);
	process_stop_free(TAKE(process->stop));
}

void drop_agent_process(struct agent_process *process)
{
	process_stop_free(process->stop);
	drop_fd(&process->memory_fd);
}
