/// Gathers the roots for a scan inside the program, and asks the collector to scan.
#include "agent/leaks/leaks.h"

#include "agent/core/channel.h"
#include "agent/core/modules.h"
#include "agent/core/real.h"
#include "agent/core/sandbox.h"
#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "agent/leaks/halt.h"
#include "agent/leaks/signal_stacks.h"
#include "agent/patches/allocators.h"
#include "agent/stop/signal.h"
#include "unwind/general.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum {
	/// Ours, and those of libc between exit() and its handlers.
	MAX_DEAD_FRAMES = 16
};

_Static_assert((int)SCAN_GUARD_LIMIT == (int)MAX_GENERATION && offsetof(struct thread, guard) == 0,
	       "the collector reads the guards of stopped threads");

static _Atomic uint32_t known_snapshots;
/// glibc's `__libc_single_threaded`, until that has turned false; otherwise NULL.
static const char *_Atomic is_single_threaded;
static bool listens_always, is_python;
static int (*_Atomic python_is_shutting_down)(void); ///< NULL once it has said so.

void leaks_start(void)
{
	if (!agent.settings.leaks)
		return;
	known_snapshots = agent.control->snapshot_count;
	halt_after_fork();
	zero_fill_start();
	signal_stacks_start();
}

/// Our frames, and those of exit(), lie where the program's were a moment ago. Their unused slots still hold
/// its pointers, so the roots start at the frame that called them.
static NOINLINE struct general_frame find_live_frame(struct thread *self, bool at_end)
{
	struct definition exit = objects_find(objects_own()->l_next, "exit");
	uintptr_t exit_start = (uintptr_t)definition_address(exit);
	struct general_frame frame = { 0 }, caller;
	frame.pc = registers_capture(frame.registers) + 1;
	struct general_frame live = frame;
	bool is_ours = true;
	for (int depth = 0; depth < MAX_DEAD_FRAMES && (is_ours || at_end); depth++, frame = caller) {
		if (general_step(&frame, &self->stack.window, &caller) != GENERAL_STEPPED)
			break;
		if (exit_start && frame.pc - 1 - exit_start < exit.symbol->st_size)
			return caller;
		if (is_ours)
			live = caller;
		is_ours = is_ours && object_segment_at(objects_own(), caller.pc - 1);
	}
	return live;
}

/// A process may always open its own memory, and whoever has the descriptor may read it.
static void share_memory_fd(void)
{
	int memory = (int)SYSTEM(openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
	if (memory < 0)
		return;
	handshake_share_memory_fd(&agent.address, memory);
	SYSTEM(close, memory);
}

/// If the collector has gone, the answer is SCAN_DONE.
static enum scan_answer ask(struct thread *self, struct scan_record record, enum scan_flag flag)
{
	record.flags |= flag;
	record.ticket = self->last_ticket + 1;
	self->last_ticket += SCAN_ANSWER_COUNT;
	self->sole_writer = NOT_SOLE_WRITER;
	writer_put(self, RECORD_SCAN, &record, sizeof record);
	for (uint32_t seen; agent_is_recording();) {
		if ((seen = self->ring->answered) - record.ticket < SCAN_ANSWER_COUNT)
			return seen - record.ticket;
		if (!channel_wait(&self->ring->answered, seen))
			break;
	}
	return SCAN_DONE;
}

static bool is_only_thread(void)
{
	// The folder has a link for each thread, and two more.
	struct stat folder;
	return SYSTEM(newfstatat, AT_FDCWD, "/proc/self/task", &folder, 0) == 0 && folder.st_nlink == 3;
}

/// It holds a robust mutex, whose first word is its owner.
static int32_t collector_tid(void)
{
	return (int32_t)(atomic_load((const _Atomic uint32_t *)&agent.control->liveness_mutex) &
			 FUTEX_TID_MASK);
}

/// Has the collector stop them. At the end, a signal can take the place of ptrace. False if no scan is due.
static bool stop_others(struct thread *self, struct scan_record *record)
{
	stop_signal_listen();
	enum scan_answer answer = ask(self, *record, SCAN_STOP_OTHERS);
	// Yama lets only ancestors trace a process, and one other that the process names.
	int32_t collector = agent_translate_pid(collector_tid());
	if (answer == SCAN_CANNOT_TRACE && collector && SYSTEM(prctl, PR_SET_PTRACER, collector) == 0) {
		answer = ask(self, *record, SCAN_STOP_OTHERS);
		SYSTEM(prctl, PR_SET_PTRACER, sandbox_ptracer);
	}
	if (answer == SCAN_NOT_DUE)
		return false;
	if (answer != SCAN_DONE && record->flags & SCAN_AT_END)
		halt_others(record);
	else if (answer != SCAN_DONE)
		record->flags |= SCAN_OTHERS_RUN;
	return true;
}

static bool may_scan(void)
{
	return agent.settings.leaks && !agent.settings.ignores_heap && !agent.is_excluded &&
	       agent_is_recording() && !agent_in_vfork_child();
}

static struct scan_record new_record(enum scan_flag flag)
{
	return (struct scan_record){
		.flags = flag | (object_is_named(real.allocator, "libc.so") ? 0 : SCAN_OTHER_ALLOCATOR) |
			 (patched_allocators_exist() ? SCAN_PATCHED_ALLOCATOR : 0) |
			 (listens_always ? SCAN_LISTENS : 0) | (is_python ? SCAN_IS_PYTHON : 0),
		.tid = agent_translate_pid((int32_t)SYSTEM(gettid)),
		.own_tid = (int32_t)SYSTEM(gettid),
	};
}

void leaks_describe_process(struct thread *self)
{
	if (!agent.settings.holders || !may_scan())
		return;
	teardown_hooks_start();
	// From glibc 2.34 on, which has _Fork, its own handler comes exactly when the first thread is made.
	if (objects_next("_Fork"))
		is_single_threaded =
			definition_address(objects_find(objects_first(), "__libc_single_threaded"));
	listens_always = is_single_threaded;
	if (listens_always)
		stop_signal_listen();
	struct scan_record record = new_record(SCAN_DESCRIBES);
	if (!halt_begin(&record))
		return;
	signal_stacks_describe(&record);
	writer_put(self, RECORD_SCAN, &record, sizeof record);
	halt_end();
}

static COLD void scan(struct thread *self, enum scan_flag occasion, const void *block)
{
	if (!may_scan())
		return;
	// Any library may have variables that hold memory, or describe the types of objects.
	if (agent.settings.holders)
		modules_find_all();
	struct general_frame live = find_live_frame(self, occasion == SCAN_AT_END);
	struct scan_record record = new_record(occasion);
	if (!halt_begin(&record))
		return;
	struct scan_thread *caller = (struct scan_thread *)record.threads;
	memcpy(caller->registers, live.registers, sizeof live.registers);
	caller->registers[REGISTER_COUNT] = (uintptr_t)block;
	caller->pc = live.pc;
	caller->stack_pointer = live.registers[REGISTER_SP];

	if (is_only_thread() || stop_others(self, &record)) {
		signal_stacks_describe(&record);
		share_memory_fd();
		ask(self, record, 0);
	}
	known_snapshots = agent.control->snapshot_count;
	halt_end();
}

void leaks_scan(struct thread *self, enum scan_flag occasion)
{
	if (occasion == SCAN_BEFORE_TEARDOWN ? agent.settings.holders : agent.settings.leaks)
		scan(self, occasion, NULL);
}

void leaks_watch_python(int (*is_shutting_down)(void))
{
	is_python = true;
	python_is_shutting_down = is_shutting_down;
}

void leaks_poll(struct thread *self, const void *block, enum record_type type)
{
	// pthread_create() allocates right after it has replaced our handler.
	const char *flag = atomic_load_explicit(&is_single_threaded, memory_order_relaxed);
	if (flag && !*flag && atomic_exchange(&is_single_threaded, NULL))
		stop_signal_listen();

	// Between the two halves of a realloc, its block is in no table.
	bool is_safe = type != RECORD_ALLOC || !self->is_resizing;
	self->is_resizing = type == RECORD_RESIZING;
	int (*is_shutting_down)(void) = atomic_load_explicit(&python_is_shutting_down, memory_order_relaxed);
	if (is_safe && is_shutting_down && is_shutting_down() &&
	    atomic_exchange(&python_is_shutting_down, NULL))
		scan(self, SCAN_BEFORE_TEARDOWN, block);
	uint32_t count = atomic_load_explicit(&agent.control->snapshot_count, memory_order_relaxed);
	if (is_safe && count != known_snapshots && atomic_exchange(&known_snapshots, count) != count)
		scan(self, 0, block);
}
