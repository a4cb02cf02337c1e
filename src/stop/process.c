/// Stops all threads of another process with ptrace. Each stop has a thread of its own as the tracer. Ending
/// that thread is the only way to let go of a thread that never stopped.
#include "stop/process.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/proc.h"
#include "wire/system.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SAFE_POINT_LIMIT_NS (500 * NS_PER_MS)
#define STOP_LIMIT_NS (2 * NS_PER_S)
#define WATCH_PERIOD_NS (50 * NS_PER_MS)

enum {
	PAUSE_US = 20
};

struct awaited_thread {
	struct stopped_thread thread;
	bool is_interrupted;
};

struct process_stop {
	struct stop_request request;
	struct stop_result result;
	ARRAY(struct stopped_thread) stopped;
	ARRAY(struct awaited_thread) awaited;
	struct map known_tids;
	bool has_spared_thread;

	pthread_t tracer;
	bool has_tracer;
	int32_t tracer_tid;
	sem_t has_result;
	_Atomic uint32_t is_over;
};

/// The id that the thread has in its own PID namespace.
static int32_t inner_tid(int32_t tid)
{
	SCOPED(memory) char *status = proc_read_status(tid);
	char *at = status ? strstr(status, "\nNSpid:") : NULL;
	for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
		tid = (int32_t)strtol(at, &at, 10);
	return tid;
}

static bool is_spared(struct process_stop *stop, int32_t tid)
{
	if (stop->has_spared_thread || !stop->request.spared_tid)
		return false;
	return stop->has_spared_thread = inner_tid(tid) == stop->request.spared_tid;
}

/// False if there are none. No thread is interrupted before all have been looked at, so a refusal costs the
/// program nothing.
static bool seize_new_threads(struct process_stop *stop)
{
	const struct stop_request *request = &stop->request;
	SCOPED(array) struct pid_list tids = { 0 }, wanted = { 0 };
	proc_add_threads(request->pid, &tids);
	stop->result.lacks_threads |= !tids.count;
	ARRAY_EACH(tid, &tids) {
		if (map_get(&stop->known_tids, (uint64_t)*tid))
			continue;
		map_put(&stop->known_tids, (uint64_t)*tid, true);
		if (is_spared(stop, *tid))
			continue;
		if (!request->despite_calls && access("/proc/self/syscall", F_OK) < 0) {
			stop->result.outcome = STOP_CALLS_UNSEEN;
			return false;
		}
		if (!request->despite_calls && thread_would_notice_stop(*tid, request->has_agent)) {
			stop->result.outcome = STOP_WOULD_BE_NOTICED;
			return false;
		}
		array_add(&wanted, *tid);
	}
	ARRAY_EACH(tid, &wanted) {
		struct stopped_thread thread;
		int failure = thread_seize(*tid, &thread);
		if (failure && failure != ESRCH) {
			stop->result.outcome = STOP_FORBIDDEN;
			return false;
		}
		if (!failure)
			array_add(&stop->awaited, { thread });
	}
	return wanted.count;
}

/// True once the thread needs no more waiting for.
static bool advance_thread(struct process_stop *stop, struct awaited_thread *awaited, bool wants_safe_point)
{
	const struct stop_request *request = &stop->request;
	struct stopped_thread *thread = &awaited->thread;
	if (!awaited->is_interrupted)
		thread_interrupt(thread);
	awaited->is_interrupted = true;
	enum thread_state state = thread_poll(thread);
	if (state != THREAD_STOPPED)
		return state == THREAD_GONE;
	if (request->has_agent)
		thread_finish_call(request->pid, thread);
	stop->result.has_disturbed_threads |= thread->is_disturbed;
	bool is_safe = !request->is_at_safe_point || request->is_at_safe_point(request->context, thread);
	if (!is_safe && wants_safe_point) {
		thread_resume(thread);
		return awaited->is_interrupted = false;
	}
	stop->result.has_unsafe_threads |= !is_safe;
	array_add(&stop->stopped, *thread);
	return true;
}

static void stop_threads(struct process_stop *stop)
{
	// A thread that was still running may have started another.
	for (uint64_t started_ns = clock_now_ns(); stop->awaited.count || seize_new_threads(stop);) {
		uint64_t waited_ns = clock_now_ns() - started_ns;
		for (size_t i = stop->awaited.count; i--;)
			if (advance_thread(stop, &stop->awaited.items[i], waited_ns < SAFE_POINT_LIMIT_NS))
				stop->awaited.items[i] = stop->awaited.items[--stop->awaited.count];
		if (stop->awaited.count && waited_ns > STOP_LIMIT_NS) {
			stop->result.lacks_threads = true;
			return;
		}
		if (stop->awaited.count)
			usleep(PAUSE_US);
	}
}

/// The parent of a process that was killed hears of it only when the tracer has let go.
static bool has_lost_a_thread(const struct process_stop *stop)
{
	// ptrace gives this error for a thread that is no longer stopped, whatever the address.
	return stop->stopped.count && !thread_peek(stop->stopped.items, 0, &(uint64_t){ 0 }) &&
	       errno == ESRCH;
}

static void *trace(void *argument)
{
	struct process_stop *stop = argument;
	const _Atomic uint32_t *is_cancelled = stop->request.is_cancelled;
	stop->tracer_tid = (int32_t)SYSTEM(gettid);
	stop_threads(stop);
	bool is_done = stop->result.outcome == STOP_DONE;
	stop->result.threads = stop->stopped.items;
	stop->result.thread_count = is_done ? stop->stopped.count : 0;
	sem_post(&stop->has_result);

	while (is_done && !stop->is_over && !(is_cancelled && *is_cancelled) && !has_lost_a_thread(stop))
		futex_wait(&stop->is_over, false, WATCH_PERIOD_NS);
	ARRAY_EACH(late, &stop->awaited) {
		if (!late->is_interrupted || thread_poll(&late->thread) != THREAD_STOPPED)
			continue;
		if (stop->request.has_agent)
			thread_finish_call(stop->request.pid, &late->thread);
		thread_release(&late->thread);
	}
	// While the first thread is traced, even an ignored signal to the process interrupts one that runs.
	ARRAY_EACH(thread, &stop->stopped)
		if (thread->tid == stop->request.pid)
			thread_release(thread);
	ARRAY_EACH(thread, &stop->stopped)
		if (thread->tid != stop->request.pid)
			thread_release(thread);
	return NULL;
}

static void end_tracer(struct process_stop *stop)
{
	if (!stop->has_tracer)
		return;
	stop->has_tracer = false;
	stop->is_over = true;
	futex_wake(&stop->is_over);
	pthread_join(stop->tracer, NULL);
	// A thread can be joined a moment before the kernel has detached what it still traced.
	while (stop->awaited.count && SYSTEM(tgkill, getpid(), stop->tracer_tid, 0) == 0)
		usleep(PAUSE_US);
}

struct process_stop *process_stop_new(const struct stop_request *request)
{
	struct process_stop *stop = NEW(struct process_stop);
	stop->request = *request;
	sem_init(&stop->has_result, 0, 0);
	stop->has_tracer = pthread_create(&stop->tracer, NULL, trace, stop) == 0;
	if (stop->has_tracer)
		TEMP_FAILURE_RETRY(sem_wait(&stop->has_result));
	else
		stop->result.outcome = STOP_FORBIDDEN;
	if (stop->result.outcome != STOP_DONE)
		end_tracer(stop);
	return stop;
}

const struct stop_result *process_stop_result(const struct process_stop *stop)
{
	return &stop->result;
}

void process_stop_free(struct process_stop *stop)
{
	if (!stop)
		return;
	end_tracer(stop);
	sem_destroy(&stop->has_result);
	array_free(&stop->stopped);
	array_free(&stop->awaited);
	map_free(&stop->known_tids);
	free(stop);
}
