/// Stops the program's other threads with a signal during a leak scan.
#include "agent/leaks/halt.h"

#include "agent/core/objects.h"
#include "agent/core/thread.h"
#include "agent/stop/context.h"
#include "agent/stop/signal.h"
#include "agent/stop/tasks.h"

#include <pthread.h>
#include <sys/prctl.h>

enum {
	/// A thread inside a hook is asked again until then, since its block may be in nobody's table.
	SPARE_HOOKS_NS = 500 * 1000 * 1000,
	STOP_TIMEOUT_NS = 2000 * 1000 * 1000,
	/// How long a thread whose call was cut short waits for the process to end, after the scan.
	EXIT_LIMIT_S = 2,
};

enum answer {
	ANSWER_NOT_ASKED,
	ANSWER_AWAITED,
	ANSWER_STOPPED,
	ANSWER_NEVER, ///< It has ended, or runs only in the kernel.
};

/// Never unmapped, since a thread may answer at any later time.
static struct list {
	struct scan_thread threads[SCAN_MAX_THREADS];
	_Atomic enum answer answers[SCAN_MAX_THREADS];
} * list;

static _Atomic uint32_t is_halted, is_taken, thread_count, flags;
static atomic_bool spares_hooks;
static size_t locals_bytes;
static uint64_t caller_mask;
static THREAD_LOCAL volatile uint64_t awaits_turn;

static void describe_self(struct scan_thread *thread)
{
	thread->handle = (uint64_t)pthread_self();
	SYSTEM(prctl, PR_GET_NAME, thread->name);
	context_locals(thread, locals_bytes);
}

static void park_thread(const ucontext_t *context, uint32_t index)
{
	if (!is_halted || index >= thread_count || list->threads[index].tid != SYSTEM(gettid))
		return;
	bool is_busy = thread_is_in_hook() && !awaits_turn;
	if (is_busy && spares_hooks) {
		list->answers[index] = ANSWER_NOT_ASKED;
		return;
	}
	if (is_busy)
		flags |= SCAN_INSIDE_ALLOCATOR;
	uint32_t turn = is_halted;
	describe_self(&list->threads[index]);
	context_save(context, &list->threads[index]);
	list->threads[index].pc = context_pc(context);
	list->threads[index].is_stopped = true;
	list->answers[index] = ANSWER_STOPPED;
	while (turn && is_halted == turn)
		SYSTEM(futex, &is_halted, FUTEX_WAIT, turn);
	// To the program, the thread is still in its call when the process ends. The limit is there because
	// exit() may yet need a lock that the thread holds. A call that the kernel has wound back is made
	// again.
	long result = context_result(context);
	if (context_is_after_call(context) && (result == -EINTR || result > 0))
		SYSTEM(nanosleep, &(struct timespec){ .tv_sec = EXIT_LIMIT_S }, NULL);
}

static bool can_answer(int folder, int32_t tid)
{
	char text[64], state = tasks_read_state(folder, tid, text, sizeof text);
	if (!state)
		return SYSTEM(tgkill, agent.own_pid, tid, 0) == 0;
	return state != 'Z' && state != 'X' && !strstr(text, " (iou-");
}

static void ask(uint32_t index)
{
	siginfo_t info = { .si_signo = STOP_SIGNAL, .si_code = SI_QUEUE };
	info.si_value.sival_int = (int)index;
	list->answers[index] = ANSWER_AWAITED;
	long result = SYSTEM(rt_tgsigqueueinfo, agent.own_pid, list->threads[index].tid, STOP_SIGNAL, &info);
	if (result < 0)
		list->answers[index] = result == -ESRCH ? ANSWER_NEVER : ANSWER_NOT_ASKED;
}

/// The folder lists threads in the order of their making, so the search goes on from `*hint`.
static bool add_thread(int32_t tid, uint32_t *hint)
{
	for (uint32_t tries = 0; tries < thread_count; tries++, ++*hint)
		if (list->threads[*hint % thread_count].tid == tid)
			return false;
	if (thread_count == SCAN_MAX_THREADS) {
		flags |= SCAN_THREADS_UNKNOWN;
		return false;
	}
	list->threads[thread_count] = (struct scan_thread){ tid };
	list->answers[thread_count] = ANSWER_NOT_ASKED;
	thread_count++;
	return true;
}

struct listing {
	uint32_t hint;
	bool has_new, has_caller;
};

static void list_thread(int32_t tid, void *context)
{
	struct listing *listing = context;
	listing->has_caller |= tid == list->threads[0].tid;
	listing->has_new |= add_thread(tid, &listing->hint);
}

static bool add_new_threads(int folder)
{
	struct listing listing = { 0 };
	tasks_each(folder, list_thread, &listing);
	if (!listing.has_caller) // This /proc belongs to another namespace.
		flags |= SCAN_THREADS_UNKNOWN;
	return listing.has_new;
}

/// True once no answer is outstanding.
static bool ask_all(int folder)
{
	bool is_done = true;
	for (uint32_t index = 1; index < thread_count; index++) {
		enum answer answer = list->answers[index];
		if (answer >= ANSWER_STOPPED)
			continue;
		is_done = false;
		if (!can_answer(folder, list->threads[index].tid)) {
			list->answers[index] = ANSWER_NEVER;
		} else if (answer == ANSWER_NOT_ASKED) {
			stop_signal_listen_for_halt(park_thread);
			ask(index);
		}
	}
	return is_done;
}

static void stop_others(void)
{
	int folder = tasks_open();
	if (folder < 0) {
		flags |= SCAN_THREADS_UNKNOWN;
		return;
	}
	// A thread that was still running may have started another.
	for (uint64_t started_ns = nolibc_now_ns(); !ask_all(folder) || add_new_threads(folder);) {
		uint64_t waited_ns = nolibc_now_ns() - started_ns;
		spares_hooks = waited_ns < SPARE_HOOKS_NS;
		if (waited_ns > STOP_TIMEOUT_NS) {
			flags |= SCAN_THREADS_UNKNOWN;
			break;
		}
		nolibc_sleep();
	}
	SYSTEM(close, folder);
}

bool halt_begin(struct scan_record *record)
{
	awaits_turn = true;
	while (atomic_exchange(&is_taken, true))
		nolibc_sleep();
	awaits_turn = false;
	if (!list && !(list = nolibc_map(sizeof *list))) {
		is_taken = false;
		return false;
	}
	uint64_t blocked = ~stop_signal_find_ignored();
	SYSTEM(rt_sigprocmask, SIG_BLOCK, &blocked, &caller_mask, sizeof blocked);
	void (*ask_locals)(size_t * size, size_t * alignment) = objects_next("_dl_get_tls_static_info");
	if (ask_locals)
		ask_locals(&locals_bytes, &(size_t){ 0 });

	list->threads[0] = (struct scan_thread){ (int32_t)SYSTEM(gettid), true };
	describe_self(list->threads);
	context_save_own_vectors(list->threads);
	thread_count = 1;
	record->threads = (uintptr_t)list->threads;
	record->thread_count = 1;
	record->thread_pointer = context_own_thread_pointer();
	record->state_pointer = (uintptr_t)&thread_current;
	record->awaits_turn = (uintptr_t)&awaits_turn;
	return true;
}

void halt_others(struct scan_record *record)
{
	static uint32_t last_turn;
	flags = 0;
	spares_hooks = true;
	is_halted = ++last_turn;
	stop_others();
	record->thread_count = thread_count;
	record->flags |= flags;
}

void halt_end(void)
{
	uint64_t mask = caller_mask;
	is_halted = 0;
	futex_wake(&is_halted);
	is_taken = false;
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void halt_after_fork(void)
{
	is_halted = is_taken = 0;
}
