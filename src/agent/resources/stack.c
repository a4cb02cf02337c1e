/// `--track stack`: how deep each thread's stack gets, and which frames fill it.
#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "agent/resources/tracker.h"
#include "wire/layout_records.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <threads.h>

enum {
	/// No more than the gap that the kernel keeps below the first thread's stack.
	PAGES_PER_QUERY = 256,
};

#define LARGEST_STACK_BYTES (UINT64_C(1) << 36)

/// What is known of one thread's stack. When the thread has ended, another takes it over.
struct tracked_stack {
	struct tracked_stack *next;
	_Atomic uintptr_t generation; ///< Of the process in which it is taken; 0 if it is free.
	_Atomic uintptr_t top; ///< 0 until the thread runs.
	uintptr_t bottom;
	uint64_t handle, limit_bytes;
	_Atomic uintptr_t lowest; ///< The stack pointer of the deepest stack seen.
	uintptr_t report_below; ///< Stacks that reach below this are reported.
	void *routine, *argument;
	uint32_t reported_depth;
	struct {
		uint64_t hash;
		uintptr_t sp;
	} reported[STACK_MAX_DEPTH + 1];
};

static struct tracked_stack *_Atomic all_stacks;
static THREAD_LOCAL struct tracked_stack *own_stack;

/// The process's first generation begins only after the trackers have started.
static uintptr_t generation_now(void)
{
	uintptr_t generation = *agent.generation;
	return generation ? generation : 1;
}

static uintptr_t round_up_to_page(uintptr_t address)
{
	return (address + nolibc_page_bytes() - 1) & -nolibc_page_bytes();
}

static struct tracked_stack *take_stack(void)
{
	uintptr_t generation = generation_now();
	for (struct tracked_stack *tracked = all_stacks; tracked; tracked = tracked->next) {
		uintptr_t none = 0;
		if (!tracked->generation &&
		    atomic_compare_exchange_strong(&tracked->generation, &none, generation))
			return tracked;
	}
	struct tracked_stack *tracked = nolibc_map(sizeof *tracked);
	if (!tracked)
		return NULL;
	tracked->generation = generation;
	tracked->next = all_stacks;
	while (!atomic_compare_exchange_weak(&all_stacks, &tracked->next, tracked))
		continue;
	return tracked;
}

static void begin_tracking(struct thread *self, struct tracked_stack *tracked, uintptr_t top)
{
	uint64_t reach = tracked->limit_bytes ? tracked->limit_bytes : LARGEST_STACK_BYTES;
	tracked->bottom = reach < top ? round_up_to_page(top - reach) : 0;
	tracked->handle = (uint64_t)pthread_self();
	tracked->lowest = tracked->report_below = top;
	tracked->reported_depth = 0;
	tracked->generation = generation_now();
	tracked->top = top;
	own_stack = tracked;
	writer_put(self, RECORD_STACK_USE,
		   &(struct stack_use_record){ tracked->handle, tracked->limit_bytes },
		   sizeof(struct stack_use_record));
}

/// A forked child goes on with the stack of the thread that forked, as a new thread.
static struct tracked_stack *current_stack(struct thread *self)
{
	struct tracked_stack *tracked = own_stack;
	if (tracked && tracked->generation != generation_now())
		begin_tracking(self, tracked, tracked->top);
	return tracked;
}

/// gVisor calls every mapped page resident, even one that cannot have been touched.
static bool mincore_is_truthful(void)
{
	static _Atomic int answer; // 0 until it is known.
	if (!answer) {
		unsigned char state = 0;
		void *page = system_address(SYSTEM(mmap, NULL, nolibc_page_bytes(), PROT_NONE,
						   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		if (page) {
			SYSTEM(mincore, page, nolibc_page_bytes(), &state);
			SYSTEM(munmap, page, nolibc_page_bytes());
		}
		answer = state & 1 ? -1 : 1;
	}
	return answer > 0;
}

/// Stacks keep their pages, so the lowest resident one shows how deep the thread has ever been.
static void report_use(struct thread *self, const struct tracked_stack *tracked)
{
	const uintptr_t top = tracked->top, page_bytes = nolibc_page_bytes();
	struct stack_use_record record = { tracked->handle, tracked->limit_bytes, top - tracked->lowest };
	unsigned char states[PAGES_PER_QUERY];
	for (uintptr_t end = top, count = mincore_is_truthful() ? PAGES_PER_QUERY : 0;
	     count && end > tracked->bottom;) {
		count = count < (end - tracked->bottom) / page_bytes ? count
								     : (end - tracked->bottom) / page_bytes;
		if (SYSTEM(mincore, end - count * page_bytes, count * page_bytes, states) < 0) {
			count /= 2; // The first thread's stack is mapped only as far as it has grown.
			continue;
		}
		for (size_t i = count; i--;) {
			end -= page_bytes;
			record.resident_bytes += states[i] & 1 ? page_bytes : 0;
			record.touched_bytes = states[i] & 1 ? top - end : record.touched_bytes;
		}
	}
	writer_put(self, RECORD_STACK_USE, &record, sizeof record);
}

static void report_frames(struct thread *self, struct tracked_stack *tracked, bool is_instrumented)
{
	const struct stack_frame *frames = self->stack.frames;
	uint32_t depth = self->stack.depth,
		 kept = depth < tracked->reported_depth ? depth : tracked->reported_depth;
	while (kept && (tracked->reported[kept].hash != frames[kept].hash ||
			tracked->reported[kept].sp != frames[kept].sp))
		kept--;
	while (kept < depth) {
		uint32_t count = depth - kept < DEEP_STACK_MAX_FRAMES ? depth - kept : DEEP_STACK_MAX_FRAMES;
		struct deep_stack_record *record = writer_begin(self, RECORD_MAX_BODY_BYTES);
		*record =
			(struct deep_stack_record){ kept, is_instrumented, tracked->top - frames[depth].sp };
		for (uint32_t i = 0; i < count; i++) {
			const struct stack_frame *frame = &frames[++kept];
			// The mark of a truncated stack stands for all that lies beyond it.
			uintptr_t inner = frame->sp || kept == depth ? frame->sp : frame[1].sp;
			uintptr_t outer = kept == 1 ? tracked->top : frame[-1].sp;
			record->frames[i].word = frame->pc;
			record->frames[i].bytes =
				inner >= tracked->bottom && inner < outer ? outer - inner : 0;
			tracked->reported[kept].hash = frame->hash;
			tracked->reported[kept].sp = frame->sp;
		}
		writer_end(self, RECORD_DEEP_STACK, sizeof *record + count * sizeof *record->frames);
	}
	tracked->reported_depth = depth;
	// Past the unwinder's limit each walk starts afresh, so walk ever more rarely.
	uintptr_t sp = frames[depth].sp;
	tracked->report_below = frames[1].pc == STACK_TRUNCATED ? sp - (tracked->top - sp) / 16 : sp;
}

/// False too for a coroutine or a signal handler with a stack of its own.
static bool is_deeper(struct tracked_stack *tracked, uintptr_t sp)
{
	if (!tracked || sp >= tracked->lowest || sp < tracked->bottom)
		return false;
	tracked->lowest = sp;
	return sp < tracked->report_below;
}

void stack_tracker_consider(struct thread *self)
{
	struct tracked_stack *tracked = current_stack(self);
	if (is_deeper(tracked, self->stack.frames[self->stack.depth].sp))
		report_frames(self, tracked, false);
}

static NOINLINE void enter_deeper(struct caller caller)
{
	struct thread *self = thread_enter();
	if (self && is_deeper(current_stack(self), caller.sp)) {
		if (self->code_version != agent.code_version)
			thread_forget_stacks(self);
		stack_walk(&self->stack, caller.pc, caller.sp, caller.fp);
		report_frames(self, own_stack, true);
	}
	thread_leave(self);
}

/// Code built with -finstrument-functions calls this once each function has made its frame.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler chose the name.
TRACKER_HOOK(void, __cyg_profile_func_enter, (void *function, void *call))
{
	const struct tracked_stack *tracked = own_stack;
	struct caller caller = CALLER();
	if (tracked && ((caller.sp < tracked->lowest && caller.sp >= tracked->bottom) ||
			tracked->generation != generation_now()))
		enter_deeper(caller);
	real___cyg_profile_func_enter(function, call);
}

// Before glibc 2.34 these are in a library of their own, which is there once a thread is made.
static int (*set_specific)(pthread_key_t, const void *);
static int (*get_stack_size)(const pthread_attr_t *, size_t *);
static pthread_key_t ending_key;

/// libc gives a stack's pages back when its thread ends, but only after running this.
static void end_tracking(void *argument)
{
	struct tracked_stack *tracked = argument;
	struct thread *self = thread_enter();
	if (self)
		report_use(self, current_stack(self));
	thread_leave(self);
	own_stack = NULL;
	tracked->top = 0;
	tracked->generation = 0;
}

static bool prepare_threads(void)
{
	enum {
		UNTRIED,
		TRYING,
		READY
	};
	static atomic_int state;
	if (state == UNTRIED && atomic_compare_exchange_strong(&state, &(int){ UNTRIED }, TRYING)) {
		int (*create_key)(pthread_key_t *, void (*)(void *)) = objects_next("pthread_key_create");
		get_stack_size = objects_next("pthread_attr_getstacksize");
		if (create_key && get_stack_size && create_key(&ending_key, end_tracking) == 0)
			set_specific = objects_next("pthread_setspecific");
		state = READY;
	}
	for (int pauses = 0; state != READY && pauses < 1000; pauses++)
		nolibc_sleep();
	return state == READY && set_specific;
}

static struct tracked_stack *stack_for(const pthread_attr_t *attributes, void *routine, void *argument)
{
	struct tracked_stack *tracked = agent_is_recording() && prepare_threads() ? take_stack() : NULL;
	if (!tracked)
		return NULL;
	pthread_attr_t defaults;
	pthread_attr_init(&defaults);
	get_stack_size(attributes ? attributes : &defaults, &tracked->limit_bytes);
	tracked->routine = routine;
	tracked->argument = argument;
	return tracked;
}

/// libc keeps a thread's descriptor at the top of its stack.
static NOINLINE void begin_thread(struct tracked_stack *tracked)
{
	struct thread *self = thread_enter();
	if (self) {
		begin_tracking(self, tracked, round_up_to_page((uintptr_t)pthread_self() + 1));
		set_specific(ending_key, tracked);
	}
	thread_leave(self);
}

static void *run_posix_thread(void *argument)
{
	struct tracked_stack *tracked = argument;
	begin_thread(tracked);
	return ((void *(*)(void *))tracked->routine)(tracked->argument);
}

static int run_c11_thread(void *argument)
{
	struct tracked_stack *tracked = argument;
	begin_thread(tracked);
	return ((thrd_start_t)tracked->routine)(tracked->argument);
}

TRACKER_HOOK(int, pthread_create,
	     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument))
{
	struct tracked_stack *tracked = stack_for(attributes, (void *)run, argument);
	int error = real_pthread_create(thread, attributes, tracked ? run_posix_thread : run,
					tracked ? tracked : argument);
	if (error && tracked)
		tracked->generation = 0;
	return error;
}

TRACKER_HOOK(int, thrd_create, (thrd_t * thread, thrd_start_t run, void *argument))
{
	struct tracked_stack *tracked = stack_for(NULL, (void *)run, argument);
	int result = real_thrd_create(thread, tracked ? run_c11_thread : run, tracked ? tracked : argument);
	if (result != thrd_success && tracked)
		tracked->generation = 0;
	return result;
}

/// The kernel puts the program's name at the top of the first thread's stack.
static void start(struct thread *self)
{
	const char *name = (const char *)getauxval(AT_EXECFN);
	struct tracked_stack *tracked = name && SYSTEM(gettid) == agent.own_pid ? take_stack() : NULL;
	struct rlimit limit = { 0 };
	if (!tracked)
		return;
	SYSTEM(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	tracked->limit_bytes = limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
	begin_tracking(self, tracked, round_up_to_page((uintptr_t)name + __builtin_strlen(name) + 1));
}

static void finish(struct thread *self)
{
	current_stack(self);
	for (const struct tracked_stack *tracked = all_stacks; tracked; tracked = tracked->next)
		if (tracked->generation == generation_now() && tracked->top)
			report_use(self, tracked);
}

static const struct redirection hooks[] = {
	TRACKER_ROW(pthread_create),
	TRACKER_ROW(thrd_create),
	TRACKER_ROW(__cyg_profile_func_enter),
};

const struct tracker stack_tracker = { TRACKER_HOOKS(hooks), .hooks_later_libraries = true, .start = start,
				       .finish = finish };
