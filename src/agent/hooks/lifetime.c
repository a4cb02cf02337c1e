/// Hooks for a process's start, forks and exit, for the start of each library, for the calls that wait for
/// children, and for the naming of threads.
#include "agent/core/access.h"
#include "agent/core/modules.h"
#include "agent/core/real.h"
#include "agent/core/rss_sync.h"
#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "agent/hooks/hook_bypass.h"
#include "agent/hooks/hooks.h"
#include "agent/leaks/leaks.h"
#include "agent/patches/allocators.h"
#include "agent/resources/globals.h"
#include "agent/resources/tracker.h"
#include "agent/resources/tracker_modules.h"
#include "agent/runtimes/jit.h"
#include "agent/runtimes/runtimes.h"

#include <pthread.h>
#include <string.h>

static _Atomic uint32_t fork_count;
static THREAD_LOCAL uint32_t fork_number;

uint32_t lifetime_take_fork_number(void)
{
	uint32_t number = fork_number;
	fork_number = 0;
	return number;
}

static void before_fork(void)
{
	struct fork_record record = { ++fork_count };
	fork_number = writer_send(RECORD_FORK, &record, sizeof record) ? record.number : 0;
}

static void after_fork_in_parent(void)
{
	fork_number = 0;
}

static void after_fork_in_child(void)
{
	thread_isolate_interrupted_hook();
	thread_leave(thread_enter());
}

pid_t (*lifetime_real_bare_fork)(void);

pid_t lifetime_bare_fork(void)
{
	before_fork();
	pid_t child = lifetime_real_bare_fork();
	if (child)
		after_fork_in_parent();
	else
		after_fork_in_child();
	return child;
}

static void report_exit(int status)
{
	modules_check_namespaces();
	struct thread *self = thread_enter();
	if (self && !agent_in_vfork_child()) {
		jit_before_exit(self);
		rss_sync_before_end(self, SYNC_ENDING);
		trackers_finish(self);
		access_finish(self);
		leaks_scan(self, SCAN_AT_END);
		globals_before_exit(self);
		hook_bypass_check_imports(self);
		writer_put(self, RECORD_EXIT, &(struct exit_record){ status & 0xff },
			   sizeof(struct exit_record));
		if (agent.pid && agent.pid == agent.settings.unowned_root_pid)
			writer_sync(self, SYNC_AWAIT_PROFILE);
	}
	thread_leave(self);
}

/// Registered before the program starts, so it runs after its handlers and after every destructor.
static void last_exit_handler(int status, void *unused)
{
	(void)unused;
	report_exit(status);
}

/// glibc gives these handlers the status too.
static void last_quick_exit_handler(void *unused, int status)
{
	last_exit_handler(status, unused);
}

EXPORT void _exit(int status)
{
	// A child of clone() that shares our memory may have no thread-local storage, as in Chromium's
	// sandbox.
	if (agent_is_recording() && (!*agent.generation || !agent_in_vfork_child()))
		report_exit(status);
	real_resolve();
	real._exit(status);
	__builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

static void report_command(struct thread *self, int count, char **arguments)
{
	enum {
		MAX_BYTES = 4096
	};
	char *const start = writer_begin(self, MAX_BYTES), *at = start;
	for (int i = 0; i < count && arguments[i] && at < start + MAX_BYTES; i++) {
		at = mempcpy(at, arguments[i], strnlen(arguments[i], (size_t)(start + MAX_BYTES - 1 - at)));
		*at++ = '\0';
	}
	writer_end(self, RECORD_COMMAND, (size_t)(at - start));
}

void lifetime_hooks_start(void)
{
	int (*at_fork)(void (*)(void), void (*)(void), void (*)(void), void *) =
		objects_next("__register_atfork");
	int (*at_exit)(void (*)(int, void *), void *) = objects_next("on_exit");
	int (*at_quick_exit)(void (*)(void *, int), void *) = objects_next("__cxa_at_quick_exit");
	at_fork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
	at_exit(last_exit_handler, NULL);
	at_quick_exit(last_quick_exit_handler, NULL);
}

/// Other libraries' constructors may have allocated already, and started the recording. glibc passes
/// the arguments of main() to constructors.
__attribute__((constructor)) static void start(int count, char **arguments)
{
	struct thread *self = thread_enter();
	if (!self)
		return;
	report_command(self, count, arguments);
	runtimes_start();
	tracker_modules_load(self);
	lifetime_hooks_start();
	leaks_describe_process(self);
	thread_leave(self);
}

/// The start-up code of every library calls this, if it exists, before the library's constructors. So the
/// recording starts before those even where the program's own `malloc` keeps our hooks from being called.
EXPORT void __gmon_start__(void); // NOLINT: the start-up code names it.
EXPORT void __gmon_start__(void) // NOLINT
{
	struct thread *self = thread_enter();
	if (!self && !agent_is_recording())
		return;
	struct link_map *object = modules_object_at((uintptr_t)__builtin_return_address(0));
	patched_allocators_add_libraries(self, object);
	if (self)
		runtimes_notice(object);
	thread_leave(self);
}

static void report_reaping(pid_t pid, bool killed, int code)
{
	struct reaped_record record = { agent_translate_pid(pid), killed ? 128 + code : code };
	if (record.pid > 0)
		writer_send(RECORD_REAPED, &record, sizeof record);
}

static pid_t reaped(pid_t pid, const int *status)
{
	if (pid > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)))
		report_reaping(pid, WIFSIGNALED(*status),
			       WIFSIGNALED(*status) ? WTERMSIG(*status) : WEXITSTATUS(*status));
	return pid;
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
	int own_status;
	real_resolve();
	status = status ? status : &own_status;
	return reaped(real.wait4(pid, status, options, usage), status);
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options)
{
	int own_status;
	real_resolve();
	status = status ? status : &own_status;
	return reaped(real.waitpid(pid, status, options), status);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
	return wait4(-1, status, options, usage);
}

EXPORT pid_t wait(int *status)
{
	return waitpid(-1, status, 0);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
	real_resolve();
	int result = real.waitid(type, id, info, options);
	int code = result == 0 && info && info->si_pid ? info->si_code : 0;
	if (code == CLD_EXITED || code == CLD_KILLED || code == CLD_DUMPED)
		report_reaping(info->si_pid, code != CLD_EXITED, info->si_status);
	return result;
}

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	// Before glibc 2.34 it is in a library that may be loaded late.
	static void *_Atomic known;
	int (*set_name)(pthread_t, const char *) = atomic_load(&known);
	if (!set_name && !(set_name = objects_next("pthread_setname_np")))
		return ENOSYS;
	atomic_store(&known, set_name);
	int error = set_name(thread, name);
	if (!error) {
		struct thread_name_record record = { .handle = (uint64_t)thread };
		memcpy(record.name, name, strnlen(name, sizeof record.name - 1));
		writer_send(RECORD_THREAD_NAME, &record, sizeof record);
	}
	return error;
}
