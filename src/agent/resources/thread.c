/// `--track thread`: records joinable threads. Each keeps its stack until it is joined or detached.
#include "agent/resources/tracker.h"

#include <pthread.h>
#include <threads.h>

enum {
	MAX_PAUSES = 10000
};

static struct resource_type threads[] = { { "thread", "threads neither joined nor detached" } };

/// A new thread may detach itself before its creator has reported it. So each creation in progress holds a
/// ticket here, with the process's generation in its upper half, and a release waits for those.
static _Atomic uint64_t creating[64];
static _Atomic uint32_t last_ticket;

static _Atomic uint64_t *creation_begin(void)
{
	uint64_t generation = *agent.generation, ticket = generation << 32 | ++last_ticket;
	for (size_t i = 0; i < LENGTH(creating); i++) {
		uint64_t old = creating[i];
		if (old >> 32 != generation && atomic_compare_exchange_strong(&creating[i], &old, ticket))
			return &creating[i];
	}
	return NULL;
}

static void creation_end(_Atomic uint64_t *ticket)
{
	if (ticket)
		*ticket = 0;
}

static void await_creations(void)
{
	for (size_t i = 0; i < LENGTH(creating); i++) {
		uint64_t ticket = creating[i];
		for (int pauses = 0; ticket && ticket >> 32 == *agent.generation && creating[i] == ticket &&
				     pauses < MAX_PAUSES;
		     pauses++)
			nolibc_sleep();
	}
}

/// A new thread may free or reuse the place of its handle before its creator has read it. So it first leaves
/// the handle here.
struct thread_launch {
	_Atomic uint64_t users; ///< The process's generation, above how many of the two still use this.
	void *routine, *argument;
	_Atomic pthread_t handle;
};

static struct thread_launch launches[512];

/// NULL if all are in use.
static struct thread_launch *launch_begin(void *routine, void *argument)
{
	uint64_t generation = *agent.generation;
	for (struct thread_launch *launch = launches; launch < launches + LENGTH(launches); launch++) {
		uint64_t old = launch->users;
		if ((old >> 32 != generation || !(uint32_t)old) &&
		    atomic_compare_exchange_strong(&launch->users, &old, generation << 32 | 2)) {
			launch->routine = routine;
			launch->argument = argument;
			launch->handle = 0;
			return launch;
		}
	}
	return NULL;
}

/// It serves C11's threads too, whose result is narrower. The tail call leaves no frame.
static void *run_launched(void *argument)
{
	struct thread_launch *launch = argument;
	void *(*routine)(void *) = launch->routine;
	argument = launch->argument;
	launch->handle = pthread_self();
	launch->users--;
	return routine(argument);
}

/// Gives the new thread's handle, or 0. `place` is NULL if there is no new thread.
static pthread_t launch_end(struct thread_launch *launch, const pthread_t *place)
{
	pthread_t handle = launch ? launch->handle : 0;
	if (!handle && place && nolibc_readable((uintptr_t)place))
		handle = __atomic_load_n(place, __ATOMIC_ACQUIRE);
	if (launch && launch->handle) // If it has left nothing even now, it has not touched the place.
		handle = launch->handle;
	if (launch)
		launch->users -= place ? 1 : 2;
	return handle;
}

static bool is_joinable(const pthread_attr_t *attributes)
{
	static int (*_Atomic get_state)(const pthread_attr_t *, int *);
	int state = PTHREAD_CREATE_JOINABLE;
	if (attributes && !atomic_load(&get_state))
		atomic_store(&get_state, objects_next("pthread_attr_getdetachstate"));
	if (attributes && atomic_load(&get_state))
		get_state(attributes, &state);
	return state == PTHREAD_CREATE_JOINABLE;
}

TRACKER_HOOK(int, pthread_create,
	     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument))
{
	if (!is_joinable(attributes))
		return real_pthread_create(thread, attributes, run, argument);
	_Atomic uint64_t *ticket = creation_begin();
	struct thread_launch *launch = launch_begin((void *)run, argument);
	int error = real_pthread_create(thread, attributes, launch ? run_launched : run,
					launch ? launch : argument);
	pthread_t handle = launch_end(launch, error ? NULL : thread);
	if (handle)
		resource_created(threads, (struct creation){ "pthread_create", handle }, CALLER());
	creation_end(ticket);
	return error;
}

TRACKER_HOOK(int, thrd_create, (thrd_t * thread, thrd_start_t run, void *argument))
{
	_Atomic uint64_t *ticket = creation_begin();
	struct thread_launch *launch = launch_begin((void *)run, argument);
	int result = real_thrd_create(thread, launch ? (thrd_start_t)(void *)run_launched : run,
				      launch ? launch : argument);
	pthread_t handle = launch_end(launch, result == thrd_success ? thread : NULL);
	if (handle)
		resource_created(threads, (struct creation){ "thrd_create", handle }, CALLER());
	creation_end(ticket);
	return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define RELEASING(name, parameters, arguments) \
	TRACKER_HOOK(int, name, parameters) \
	{ \
		await_creations(); \
		resource_releasing(threads, thread); \
		int error = real_##name arguments; \
		resource_settle(threads, thread, !error); \
		return error; \
	}
// NOLINTEND(bugprone-macro-parentheses)

RELEASING(pthread_join, (pthread_t thread, void **result), (thread, result))
RELEASING(pthread_tryjoin_np, (pthread_t thread, void **result), (thread, result))
RELEASING(pthread_timedjoin_np, (pthread_t thread, void **result, const void *time), (thread, result, time))
RELEASING(pthread_clockjoin_np, (pthread_t thread, void **result, clockid_t clock, const void *time),
	  (thread, result, clock, time))
RELEASING(pthread_detach, (pthread_t thread), (thread))
RELEASING(thrd_join, (thrd_t thread, int *result), (thread, result))
RELEASING(thrd_detach, (thrd_t thread), (thread))

static const struct redirection hooks[] = {
	TRACKER_ROW(pthread_create),       TRACKER_ROW(pthread_join),
	TRACKER_ROW(pthread_tryjoin_np),   TRACKER_ROW(pthread_timedjoin_np),
	TRACKER_ROW(pthread_clockjoin_np), TRACKER_ROW(pthread_detach),
	TRACKER_ROW(thrd_create),          TRACKER_ROW(thrd_join),
	TRACKER_ROW(thrd_detach),
};

// Before glibc 2.34 these are in a library of their own.
const struct tracker thread_tracker = { TRACKER_TYPES(threads), TRACKER_HOOKS(hooks),
					.hooks_later_libraries = true };
