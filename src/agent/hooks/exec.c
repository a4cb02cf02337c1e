/// Hooks for the exec and spawn functions. They pass our settings on, whatever environment they are given,
/// and tell the collector what is about to run. A vfork child may be the caller, so they use no heap.
#include "agent/core/channel.h"
#include "agent/core/real.h"
#include "agent/core/rss_sync.h"
#include "agent/core/sandbox.h"
#include "agent/core/writer.h"
#include "agent/hooks/hooks.h"
#include "agent/resources/descriptors.h"
#include "wire/program.h"

#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

enum {
	MAX_STACK_BUFFER_BYTES = 2048
};

/// For an environment that may not fit on the stack.
struct large_buffer {
	size_t bytes;
	char *entries[];
};

/// A vfork child that execs leaves it to its parent's thread, which releases it at its next launch.
static THREAD_LOCAL struct large_buffer *large_buffer;

struct launch {
	int directory;
	const char *path;
	bool searches_path;
	char *const *arguments, *const *environment;
	/// Makes the real call. For a spawn, sets `child` on success.
	int (*call)(struct launch *launch);
	bool spawns;
	pid_t child; ///< -1 if it has started, but its id is unknown.

	int flags;
	int *pidfd;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static void report_program(int32_t child_pid, enum preload_status preload_status, const char *path)
{
	struct thread *self = thread_enter();
	if (!self)
		return;
	if (!child_pid)
		rss_sync_before_end(self, SYNC_REPLACING);
	size_t length = strnlen(path, PATH_MAX);
	self->sole_writer = NOT_SOLE_WRITER;
	struct exec_record *record = writer_begin(self, sizeof *record + length);
	*record = (struct exec_record){ child_pid, preload_status };
	memcpy(record->path, path, length);
	writer_end(self, RECORD_EXEC, sizeof *record + length);
	thread_leave(self);
}

static int32_t known_child(pid_t pid)
{
	return pid > 0 && agent_translate_pid(pid) ? pid : -1;
}

static int launch_and_report(struct launch *launch, enum preload_status preload_status, const char *path)
{
	if (launch->spawns) {
		int result = launch->call(launch);
		if (launch->child)
			report_program(known_child(launch->child), preload_status, path);
		return result;
	}
	struct exec_failed_record failure = { agent_in_vfork_child() ? known_child((pid_t)SYSTEM(getpid))
								     : 0 };
	report_program(failure.child_pid, preload_status, path);
	int result = launch->call(launch);
	writer_send(RECORD_EXEC_FAILED, &failure, sizeof failure);
	return result;
}

static void release_large_buffer(void)
{
	struct large_buffer *room = large_buffer;
	large_buffer = NULL;
	if (room)
		nolibc_unmap(room, room->bytes);
}

/// NULL if the stack will do, or must.
static void *take_large_buffer(size_t bytes)
{
	release_large_buffer();
	if (bytes <= MAX_STACK_BUFFER_BYTES || !(large_buffer = nolibc_map(sizeof *large_buffer + bytes)))
		return NULL;
	large_buffer->bytes = sizeof *large_buffer + bytes;
	return large_buffer->entries;
}

static int launch_as(struct launch *launch, enum preload_status preload_status, const char *path)
{
	char *const *given = launch->environment;
	struct injection injection = agent.injection;
	injection.preload = !preload_is_forbidden(preload_status) && channel_accepts_processes();
	size_t room = environment_room(given, &injection);
	void *memory = take_large_buffer(room);
	if (room && !memory)
		memory = alloca(room);
	if (room)
		launch->environment = environment_compose(given, &injection, memory);
	int result = preload_status == PRELOAD_MISSING ? launch->call(launch)
						       : launch_and_report(launch, preload_status, path);
	launch->environment = given;
	release_large_buffer();
	return result;
}

static int launch_program(struct launch *launch)
{
	thread_leave(thread_enter()); // This may be the first hook of a new process.
	if (!(agent.control || channel_timed_out()) || !launch->path)
		return launch->call(launch);

	char found[PATH_MAX];
	const char *path = launch->path;
	if (launch->searches_path && program_search(path, environment_get(environ, "PATH"), found))
		path = found;
	enum preload_status preload_status =
		program_inspect(launch->directory, path, agent.injection.agent_path);
	// Under such a filter, a file may only seem to be missing.
	if (!preload_is_forbidden(preload_status) && sandbox_endangers_new_agent())
		preload_status = PRELOAD_SANDBOXED;
	if (preload_status != PRELOAD_MISSING && agent.control && agent.control->ranks.count &&
	    rank_is_excluded(&agent.control->ranks, rank_in_environment(launch->environment)))
		preload_status = PRELOAD_OTHER_RANK;
	if (preload_status == PRELOAD_OK &&
	    environment_is_of_inner_recording(launch->environment, &agent.injection))
		preload_status = PRELOAD_INNER_RECORDING;

	int result = launch_as(launch, preload_status, path);
	// It may fit without our variables, and then the program matters more than its recording.
	if ((launch->spawns ? result : errno) == E2BIG && !preload_is_forbidden(preload_status))
		result = launch_as(launch, PRELOAD_TOO_LONG, path);
	return result;
}

#define LAUNCH(function, ...) launch_program(&(struct launch){ .call = function, __VA_ARGS__ })

static int call_execve(struct launch *launch)
{
	return (launch->searches_path ? real.execvpe : real.execve)(launch->path, launch->arguments,
								    launch->environment);
}

static int exec_file(const char *path, bool searches_path, char *const *arguments, char *const *environment)
{
	return LAUNCH(call_execve, .directory = AT_FDCWD, .path = path, .searches_path = searches_path,
		      .arguments = arguments, .environment = environment);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
	return exec_file(path, false, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
	return exec_file(path, false, arguments, environ);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
	return exec_file(name, true, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
	return exec_file(name, true, arguments, environment);
}

static int exec_list(const char *path, bool searches_path, bool has_environment, const char *first,
		     va_list rest)
{
	va_list counted;
	va_copy(counted, rest);
	size_t count = 1;
	for (const char *argument = first; argument; argument = va_arg(counted, const char *))
		count++;
	va_end(counted);

	char **arguments = alloca(count * sizeof *arguments);
	for (size_t i = 0; i < count; i++)
		arguments[i] = i ? va_arg(rest, char *) : (char *)first;
	return exec_file(path, searches_path, arguments,
			 has_environment ? va_arg(rest, char *const *) : environ);
}

#define HOOK_EXEC_LIST(name, searches_path, has_environment) \
	EXPORT int name(const char *path, const char *first, ...) \
	{ \
		va_list rest; \
		va_start(rest, first); \
		int result = exec_list(path, searches_path, has_environment, first, rest); \
		va_end(rest); \
		return result; \
	}

HOOK_EXEC_LIST(execl, false, false)
HOOK_EXEC_LIST(execlp, true, false)
HOOK_EXEC_LIST(execle, false, true)

static int call_fexecve(struct launch *launch)
{
	return real.fexecve(launch->directory, launch->arguments, launch->environment);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
	return LAUNCH(call_fexecve, .directory = fd, .path = "", .arguments = arguments,
		      .environment = environment);
}

/// Older libcs have no function for it.
static int call_execveat(struct launch *launch)
{
	errno = (int)-SYSTEM(execveat, launch->directory, launch->path, launch->arguments,
			     launch->environment, launch->flags);
	return -1;
}

#if !__GLIBC_PREREQ(2, 34)
int execveat(int directory, const char *path, char *const arguments[], char *const environment[], int flags);
#endif

EXPORT int execveat(int directory, const char *path, char *const arguments[], char *const environment[],
		    int flags)
{
	return LAUNCH(call_execveat, .directory = directory, .path = path, .arguments = arguments,
		      .environment = environment, .flags = flags);
}

/// The launch for a hook with the parameters of posix_spawn().
#define SPAWN(function, searches) \
	{ \
		AT_FDCWD, path, searches, arguments, environment, function, true, .actions = actions, \
										  .attributes = attributes \
	}

static int call_spawn(struct launch *launch)
{
	pid_t child;
	int error = (launch->searches_path ? real.posix_spawnp : real.posix_spawn)(
		&child, launch->path, launch->actions, launch->attributes, launch->arguments,
		launch->environment);
	launch->child = error ? 0 : child;
	return error;
}

#define HOOK_SPAWN(name, searches) \
	EXPORT int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions, \
			const posix_spawnattr_t *attributes, char *const arguments[], \
			char *const environment[]) \
	{ \
		struct launch launch = SPAWN(call_spawn, searches); \
		int error = launch_program(&launch); \
		if (child && !error) \
			*child = launch.child; \
		return error; \
	}

HOOK_SPAWN(posix_spawn, false)
HOOK_SPAWN(posix_spawnp, true)

pidfd_spawn_function *exec_real_pidfd_spawn, *exec_real_pidfd_spawnp;

static int call_pidfd_spawn(struct launch *launch)
{
	int error = (launch->searches_path ? exec_real_pidfd_spawnp : exec_real_pidfd_spawn)(
		launch->pidfd, launch->path, launch->actions, launch->attributes, launch->arguments,
		launch->environment);
	launch->child = error ? 0 : launch->pidfd ? descriptor_pid(*launch->pidfd) : -1;
	return error;
}

#define HOOK_PIDFD_SPAWN(name, searches) \
	int name(int *pidfd, const char *path, const posix_spawn_file_actions_t *actions, \
		 const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) \
	{ \
		struct launch launch = SPAWN(call_pidfd_spawn, searches); \
		launch.pidfd = pidfd; \
		return launch_program(&launch); \
	}

HOOK_PIDFD_SPAWN(exec_pidfd_spawn, false)
HOOK_PIDFD_SPAWN(exec_pidfd_spawnp, true)

/// These two take no environment, so if ours has been removed from the program's own, it is put back.
/// The new array stays for good, as one from setenv() would, since other threads may be reading it.
static void restore_environment(void)
{
	thread_leave(thread_enter());
	if (!agent.control && !channel_timed_out())
		return;
	struct injection injection = agent.injection;
	// In a sandbox, and once the recording is over, it is taken out.
	injection.preload = !sandbox_endangers_new_agent() && channel_accepts_processes();
	size_t room = environment_room(environ, &injection);
	void *memory = room ? nolibc_map(room) : NULL;
	if (memory)
		environ = environment_compose(environ, &injection, memory);
}

EXPORT int system(const char *command)
{
	restore_environment();
	return real.system(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
	restore_environment();
	return real.popen(command, mode);
}
