#include "agent/leaks/halt.h"

#include "agent/leaks/context.h"
#include "agent/objects.h"
#include "agent/thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>

enum {
	HALT_SIGNAL = 33,
	RESTORER_FLAG = 0x04000000,
	/// A thread inside a hook is asked again until then, since its block may be in nobody's table.
	POLITE_NS = 500 * 1000 * 1000,
	PATIENCE_NS = 2000 * 1000 * 1000,
};

/// As the kernel has it.
struct action {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

enum answer {
	ANSWER_NOT_ASKED,
	ANSWER_AWAITED,
	ANSWER_STOPPED,
	ANSWER_NEVER, ///< It has ended, or runs only in the kernel.
};

struct request {
	_Atomic enum answer answer;
	struct sighting call;
};

/// Never unmapped, since a thread may answer at any later time.
static struct list {
	struct scan_thread threads[SCAN_MAX_THREADS];
	struct request requests[SCAN_MAX_THREADS];
} * list;

static struct action glibc_action;
static _Atomic uint32_t is_halted, is_taken, thread_count, flags;
static atomic_bool is_polite;
static size_t locals_bytes;
static uint64_t caller_mask;
static THREAD_LOCAL bool awaits_turn;

static void describe_self(struct scan_thread *thread)
{
	thread->handle = (uint64_t)pthread_self();
	SYSTEM(prctl, PR_GET_NAME, thread->name);
	context_locals(thread, locals_bytes);
}

/// Unless one of the program's own signals has come meanwhile, which would have cut the call short too.
static void restart_call(ucontext_t *context, const struct sighting *seen)
{
	long number = context_call_cut_short(context, seen);
	// close() has done its work even when it fails.
	if (number < 0 || number == SYS_close)
		return;
	uint64_t pending = 0, blocked;
	memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
	SYSTEM(rt_sigpending, &pending, sizeof pending);
	if (!(pending & ~blocked & ~(UINT64_C(1) << (HALT_SIGNAL - 1))))
		context_restart(context, number, seen);
}

static void stand_still(const ucontext_t *context, uint32_t index)
{
	struct request *request = &list->requests[index];
	bool is_busy = thread_is_in_hook() && !awaits_turn;
	if (is_busy && is_polite) {
		request->answer = ANSWER_NOT_ASKED;
		return;
	}
	if (is_busy)
		flags |= SCAN_INSIDE_ALLOCATOR;
	uint32_t turn = is_halted;
	describe_self(&list->threads[index]);
	context_save(context, &list->threads[index]);
	list->threads[index].is_stopped = true;
	request->answer = ANSWER_STOPPED;
	while (turn && is_halted == turn)
		SYSTEM(futex, &is_halted, FUTEX_WAIT, turn);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	if (info->si_code != SI_QUEUE) {
		if ((uintptr_t)glibc_action.handler > (uintptr_t)SIG_IGN)
			glibc_action.handler(number, info, context);
		return;
	}
	uint32_t index = (uint32_t)info->si_value.sival_int;
	struct sighting seen = { 0 };
	if (is_halted && index < thread_count && list->threads[index].tid == SYSTEM(gettid)) {
		seen = list->requests[index].call;
		stand_still(context, index);
	}
	restart_call(context, &seen);
}

/// It stays installed, and passes on what is not ours.
static void install_handler(void)
{
	void (*restorer)(void) = CONTEXT_RETURN;
	struct action old = { 0 },
		      ours = { on_signal,
			       SA_SIGINFO | SA_RESTART | SA_ONSTACK | (restorer ? RESTORER_FLAG : 0),
			       restorer, UINT64_MAX };
	SYSTEM(rt_sigaction, HALT_SIGNAL, NULL, &old, sizeof old.mask);
	if (old.handler == on_signal)
		return;
	glibc_action = old;
	SYSTEM(rt_sigaction, HALT_SIGNAL, &ours, NULL, sizeof ours.mask);
}

static unsigned long read_number(const char *text, unsigned base)
{
	unsigned long number = 0;
	for (; (*text >= '0' && *text <= '9') || (base == 16 && *text >= 'a' && *text <= 'f'); text++)
		number = number * base + (unsigned long)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
	return number;
}

static bool read_task_file(int folder, int32_t tid, const char *name, char *text, size_t capacity)
{
	char path[32], *start = path + 12;
	*start = '/';
	memcpy(start + 1, name, strlen(name) + 1);
	for (; tid; tid /= 10)
		*--start = (char)('0' + tid % 10);
	long fd = SYSTEM(openat, folder, start, O_RDONLY | O_CLOEXEC);
	long size = fd < 0 ? -1 : SYSTEM(read, fd, text, capacity - 1);
	if (fd >= 0)
		SYSTEM(close, fd);
	text[size > 0 ? size : 0] = '\0';
	return size > 0;
}

static bool can_answer(int folder, int32_t tid)
{
	char text[64];
	if (!read_task_file(folder, tid, "stat", text, sizeof text))
		return SYSTEM(tgkill, agent.own_pid, tid, 0) == 0;
	const char *name_end = strrchr(text, ')');
	return !name_end || !(name_end[2] == 'Z' || name_end[2] == 'X' || strstr(text, " (iou-"));
}

static struct sighting look_at_call(int folder, int32_t tid)
{
	char text[192]; // "NUMBER ARGUMENTS... SP PC"
	if (!read_task_file(folder, tid, "syscall", text, sizeof text) || *text < '0' || *text > '9')
		return (struct sighting){ 0 };
	uint64_t words[8] = { 0 };
	const char *at = text;
	for (size_t i = 0; i < LENGTH(words) && (at = strchr(at, 'x')); i++)
		words[i] = read_number(++at, 16);
	struct sighting seen = { (long)read_number(text, 10), .sp = words[6], .pc = words[7] };
	memcpy(seen.arguments, words, sizeof seen.arguments);
	return seen;
}

static void ask(int folder, uint32_t index)
{
	struct request *request = &list->requests[index];
	int32_t tid = list->threads[index].tid;
	request->call = look_at_call(folder, tid);
	siginfo_t info = { .si_signo = HALT_SIGNAL, .si_code = SI_QUEUE };
	info.si_value.sival_int = (int)index;
	request->answer = ANSWER_AWAITED;
	long result = SYSTEM(rt_tgsigqueueinfo, agent.own_pid, tid, HALT_SIGNAL, &info);
	if (result < 0)
		request->answer = result == -ESRCH ? ANSWER_NEVER : ANSWER_NOT_ASKED;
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
	list->requests[thread_count] = (struct request){ 0 };
	thread_count++;
	return true;
}

static bool add_new_threads(int folder)
{
	uint64_t entries[128];
	uint32_t hint = 0;
	bool any = false, has_caller = false;
	SYSTEM(lseek, folder, 0, SEEK_SET);
	for (long size; (size = SYSTEM(getdents64, folder, entries, sizeof entries)) > 0;) {
		for (const char *at = (char *)entries; at < (char *)entries + size;) {
			const struct dirent64 *entry = (const void *)at;
			int32_t tid = (int32_t)read_number(entry->d_name, 10);
			has_caller |= tid == list->threads[0].tid;
			any |= tid && add_thread(tid, &hint);
			at += entry->d_reclen;
		}
	}
	if (!has_caller) // This /proc belongs to another namespace.
		flags |= SCAN_THREADS_UNKNOWN;
	return any;
}

/// True once no answer is outstanding.
static bool ask_all(int folder)
{
	bool is_done = true;
	for (uint32_t index = 1; index < thread_count; index++) {
		struct request *request = &list->requests[index];
		enum answer answer = request->answer;
		if (answer >= ANSWER_STOPPED)
			continue;
		is_done = false;
		if (!can_answer(folder, list->threads[index].tid)) {
			request->answer = ANSWER_NEVER;
		} else if (answer == ANSWER_NOT_ASKED) {
			install_handler();
			ask(folder, index);
		}
	}
	return is_done;
}

static void stop_others(void)
{
	int folder = (int)SYSTEM(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0) {
		flags |= SCAN_THREADS_UNKNOWN;
		return;
	}
	// A thread that was still running may have started another.
	for (uint64_t started_ns = guest_now_ns(); !ask_all(folder) || add_new_threads(folder);) {
		uint64_t waited_ns = guest_now_ns() - started_ns;
		is_polite = waited_ns < POLITE_NS;
		if (waited_ns > PATIENCE_NS) {
			flags |= SCAN_THREADS_UNKNOWN;
			break;
		}
		guest_pause();
	}
	SYSTEM(close, folder);
}

bool halt_begin(struct scan_record *record)
{
	static uint32_t last_turn;
	awaits_turn = true;
	while (atomic_exchange(&is_taken, true))
		guest_pause();
	awaits_turn = false;
	if (!list && !(list = guest_map(sizeof *list))) {
		is_taken = false;
		return false;
	}
	uint64_t all = UINT64_MAX;
	SYSTEM(rt_sigprocmask, SIG_BLOCK, &all, &caller_mask, sizeof all);
	void (*ask_locals)(size_t * size, size_t * alignment) = objects_next("_dl_get_tls_static_info");
	if (ask_locals)
		ask_locals(&locals_bytes, &(size_t){ 0 });

	list->threads[0] = (struct scan_thread){ (int32_t)SYSTEM(gettid), true };
	describe_self(list->threads);
	context_save_own_vectors(list->threads);
	thread_count = 1;
	flags = 0;
	is_polite = true;
	is_halted = ++last_turn;
	stop_others();
	record->threads = (uintptr_t)list->threads;
	record->thread_count = thread_count;
	record->flags |= flags;
	return true;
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
