#include "agent/resources/stack.h"

#include "agent/resources/tracker.h"
#include "agent/writer.h"
#include "wire/layout_records.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <threads.h>

enum {
	/// No more than the gap that the kernel keeps below the first thread's stack.
	PAGES_PER_LOOK = 256,
};

#define LARGEST_STACK_BYTES (UINT64_C(1) << 36)

/// One thread's stack. When the thread has ended, another takes it over.
struct watch {
	struct watch *next;
	_Atomic uintptr_t generation; ///< Of the process in which it is taken; 0 if it is free.
	_Atomic uintptr_t top; ///< 0 until the thread runs.
	uintptr_t bottom;
	uint64_t handle, limit_bytes;
	_Atomic uintptr_t lowest; ///< The stack pointer of the deepest stack seen.
	uintptr_t worth_telling; ///< Stacks that reach below this are told of.
	void *routine, *argument;
	uint32_t told_depth;
	struct {
		uint64_t hash;
		uintptr_t sp;
	} told[STACK_MAX_DEPTH + 1];
};

static struct watch *_Atomic all_watches;
static THREAD_LOCAL struct watch *own_watch;

/// The process's first generation begins only after the trackers have started.
static uintptr_t generation_now(void)
{
	uintptr_t generation = *agent.generation;
	return generation ? generation : 1;
}

static uintptr_t round_up_to_page(uintptr_t address)
{
	return (address + guest_page_bytes() - 1) & -guest_page_bytes();
}

static struct watch *take_watch(void)
{
	uintptr_t generation = generation_now();
	for (struct watch *watch = all_watches; watch; watch = watch->next) {
		uintptr_t none = 0;
		if (!watch->generation &&
		    atomic_compare_exchange_strong(&watch->generation, &none, generation))
			return watch;
	}
	struct watch *watch = guest_map(sizeof *watch);
	if (!watch)
		return NULL;
	watch->generation = generation;
	watch->next = all_watches;
	while (!atomic_compare_exchange_weak(&all_watches, &watch->next, watch))
		continue;
	return watch;
}

static void begin_watch(struct thread *self, struct watch *watch, uintptr_t top)
{
	uint64_t reach = watch->limit_bytes ? watch->limit_bytes : LARGEST_STACK_BYTES;
	watch->bottom = reach < top ? round_up_to_page(top - reach) : 0;
	watch->handle = (uint64_t)pthread_self();
	watch->lowest = watch->worth_telling = top;
	watch->told_depth = 0;
	watch->generation = generation_now();
	watch->top = top;
	own_watch = watch;
	writer_put(self, RECORD_STACK_USE, &(struct stack_use_record){ watch->handle, watch->limit_bytes },
		   sizeof(struct stack_use_record));
}

/// A forked child goes on with the stack of the thread that forked, as a new thread.
static struct watch *current_watch(struct thread *self)
{
	struct watch *watch = own_watch;
	if (watch && watch->generation != generation_now())
		begin_watch(self, watch, watch->top);
	return watch;
}

/// gVisor calls every mapped page resident, even one that cannot have been touched.
static bool mincore_is_truthful(void)
{
	static _Atomic int answer; // 0 until it is known.
	if (!answer) {
		unsigned char state = 0;
		void *page = system_address(SYSTEM(mmap, NULL, guest_page_bytes(), PROT_NONE,
						   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		if (page) {
			SYSTEM(mincore, page, guest_page_bytes(), &state);
			SYSTEM(munmap, page, guest_page_bytes());
		}
		answer = state & 1 ? -1 : 1;
	}
	return answer > 0;
}

/// Stacks keep their pages, so the lowest resident one shows how deep the thread has ever been.
static void tell_of_use(struct thread *self, const struct watch *watch)
{
	const uintptr_t top = watch->top, page_bytes = guest_page_bytes();
	struct stack_use_record record = { watch->handle, watch->limit_bytes, top - watch->lowest };
	unsigned char states[PAGES_PER_LOOK];
	for (uintptr_t end = top, count = mincore_is_truthful() ? PAGES_PER_LOOK : 0;
	     count && end > watch->bottom;) {
		count = count < (end - watch->bottom) / page_bytes ? count
								   : (end - watch->bottom) / page_bytes;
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

static void tell_of_frames(struct thread *self, struct watch *watch, bool is_instrumented)
{
	const struct stack_frame *frames = self->stack.frames;
	uint32_t depth = self->stack.depth, kept = depth < watch->told_depth ? depth : watch->told_depth;
	while (kept &&
	       (watch->told[kept].hash != frames[kept].hash || watch->told[kept].sp != frames[kept].sp))
		kept--;
	while (kept < depth) {
		uint32_t count = depth - kept < DEEP_STACK_MAX_FRAMES ? depth - kept : DEEP_STACK_MAX_FRAMES;
		struct deep_stack_record *record = writer_begin(self, RECORD_MAX_BODY_BYTES);
		*record = (struct deep_stack_record){ kept, is_instrumented, watch->top - frames[depth].sp };
		for (uint32_t i = 0; i < count; i++) {
			const struct stack_frame *frame = &frames[++kept];
			// The mark of a truncated stack stands for all that lies beyond it.
			uintptr_t inner = frame->sp || kept == depth ? frame->sp : frame[1].sp;
			uintptr_t outer = kept == 1 ? watch->top : frame[-1].sp;
			record->frames[i].word = frame->pc;
			record->frames[i].bytes = inner >= watch->bottom && inner < outer ? outer - inner : 0;
			watch->told[kept].hash = frame->hash;
			watch->told[kept].sp = frame->sp;
		}
		writer_end(self, RECORD_DEEP_STACK, sizeof *record + count * sizeof *record->frames);
	}
	watch->told_depth = depth;
	// Past the unwinder's limit each walk starts afresh, so walk ever more rarely.
	uintptr_t sp = frames[depth].sp;
	watch->worth_telling = frames[1].pc == STACK_TRUNCATED ? sp - (watch->top - sp) / 16 : sp;
}

/// False too for a coroutine or a signal handler with a stack of its own.
static bool is_deeper(struct watch *watch, uintptr_t sp)
{
	if (!watch || sp >= watch->lowest || sp < watch->bottom)
		return false;
	watch->lowest = sp;
	return sp < watch->worth_telling;
}

void stack_tracker_consider(struct thread *self)
{
	struct watch *watch = current_watch(self);
	if (is_deeper(watch, self->stack.frames[self->stack.depth].sp))
		tell_of_frames(self, watch, false);
}

static NOINLINE void enter_deeper(struct caller caller)
{
	struct thread *self = thread_enter();
	if (self && is_deeper(current_watch(self), caller.sp)) {
		if (self->code_version != agent.code_version)
			thread_forget_stacks(self);
		stack_walk(&self->stack, caller.pc, caller.sp, caller.fp);
		tell_of_frames(self, own_watch, true);
	}
	thread_leave(self);
}

/// Code built with -finstrument-functions calls this once each function has made its frame.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler chose the name.
TRACKER_HOOK(void, __cyg_profile_func_enter, (void *function, void *call))
{
	const struct watch *watch = own_watch;
	struct caller caller = CALLER();
	if (watch && ((caller.sp < watch->lowest && caller.sp >= watch->bottom) ||
		      watch->generation != generation_now()))
		enter_deeper(caller);
	real___cyg_profile_func_enter(function, call);
}

// Before glibc 2.34 these are in a library of their own, which is there once a thread is made.
static int (*set_specific)(pthread_key_t, const void *);
static int (*get_stack_size)(const pthread_attr_t *, size_t *);
static pthread_key_t ending_key;

/// libc gives a stack's pages back when its thread ends, but only after running this.
static void end_watch(void *argument)
{
	struct watch *watch = argument;
	struct thread *self = thread_enter();
	if (self)
		tell_of_use(self, current_watch(self));
	thread_leave(self);
	own_watch = NULL;
	watch->top = 0;
	watch->generation = 0;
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
		if (create_key && get_stack_size && create_key(&ending_key, end_watch) == 0)
			set_specific = objects_next("pthread_setspecific");
		state = READY;
	}
	for (int pauses = 0; state != READY && pauses < 1000; pauses++)
		guest_pause();
	return state == READY && set_specific;
}

static struct watch *watch_for(const pthread_attr_t *attributes, void *routine, void *argument)
{
	struct watch *watch = agent_is_recording() && prepare_threads() ? take_watch() : NULL;
	if (!watch)
		return NULL;
	pthread_attr_t defaults;
	pthread_attr_init(&defaults);
	get_stack_size(attributes ? attributes : &defaults, &watch->limit_bytes);
	watch->routine = routine;
	watch->argument = argument;
	return watch;
}

/// libc keeps a thread's descriptor at the top of its stack.
static NOINLINE void begin_thread(struct watch *watch)
{
	struct thread *self = thread_enter();
	if (self) {
		begin_watch(self, watch, round_up_to_page((uintptr_t)pthread_self() + 1));
		set_specific(ending_key, watch);
	}
	thread_leave(self);
}

static void *run_posix_thread(void *argument)
{
	struct watch *watch = argument;
	begin_thread(watch);
	return ((void *(*)(void *))watch->routine)(watch->argument);
}

static int run_c11_thread(void *argument)
{
	struct watch *watch = argument;
	begin_thread(watch);
	return ((thrd_start_t)watch->routine)(watch->argument);
}

TRACKER_HOOK(int, pthread_create,
	     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument))
{
	struct watch *watch = watch_for(attributes, (void *)run, argument);
	int error = real_pthread_create(thread, attributes, watch ? run_posix_thread : run,
					watch ? watch : argument);
	if (error && watch)
		watch->generation = 0;
	return error;
}

TRACKER_HOOK(int, thrd_create, (thrd_t * thread, thrd_start_t run, void *argument))
{
	struct watch *watch = watch_for(NULL, (void *)run, argument);
	int result = real_thrd_create(thread, watch ? run_c11_thread : run, watch ? watch : argument);
	if (result != thrd_success && watch)
		watch->generation = 0;
	return result;
}

/// The kernel puts the program's name at the top of the first thread's stack.
static void start(struct thread *self)
{
	const char *name = (const char *)getauxval(AT_EXECFN);
	struct watch *watch = name && SYSTEM(gettid) == agent.own_pid ? take_watch() : NULL;
	struct rlimit limit = { 0 };
	if (!watch)
		return;
	SYSTEM(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	watch->limit_bytes = limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
	begin_watch(self, watch, round_up_to_page((uintptr_t)name + __builtin_strlen(name) + 1));
}

static void finish(struct thread *self)
{
	current_watch(self);
	for (const struct watch *watch = all_watches; watch; watch = watch->next)
		if (watch->generation == generation_now() && watch->top)
			tell_of_use(self, watch);
}

static const struct redirection hooks[] = {
	TRACKER_ROW(pthread_create),
	TRACKER_ROW(thrd_create),
	TRACKER_ROW(__cyg_profile_func_enter),
};

const struct tracker stack_tracker = { TRACKER_HOOKS(hooks), .hooks_later_libraries = true, .start = start,
				       .finish = finish };
