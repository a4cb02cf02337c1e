/// Starts a collector from inside a program that was run with LD_PRELOAD alone.
#include "agent/collector_spawn.h"

#include "agent/core/agent.h"
#include "agent/core/objects.h"

#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/// The command is found relative to the agent, so that an installation can be moved.
static bool find_command(const char *agent_path, char command[PATH_MAX])
{
	int agent_fd = (int)SYSTEM(openat, AT_FDCWD, agent_path, O_PATH | O_CLOEXEC);
	if (agent_fd < 0)
		return false;
	// Through /proc, to follow any symbolic link by which the agent was preloaded.
	char link[32];
	text_put_number(stpcpy(link, "/proc/self/fd/"), (uint64_t)agent_fd, 10);
	long length = SYSTEM(readlinkat, AT_FDCWD, link, command, PATH_MAX);
	SYSTEM(close, agent_fd);
	if (length <= 0)
		memcpy(command, agent_path, (size_t)(length = (long)strlen(agent_path)));

	char *slash = memrchr(command, '/', (size_t)length);
	if (!slash || slash + 1 + sizeof HEAPTALLY_COMMAND_FROM_AGENT > command + PATH_MAX)
		return false;
	memcpy(slash + 1, HEAPTALLY_COMMAND_FROM_AGENT, sizeof HEAPTALLY_COMMAND_FROM_AGENT);
	return true;
}

/// Forks with no handlers and no signal at the end, so that the program notices nothing. A debugger would
/// take such a child for a thread, so it is not told.
static long fork_unnoticed(void)
{
	return SYSTEM(clone, CLONE_UNTRACED);
}

static void become_collector(const char *command, int answer_fd, long program_pid)
{
	char pid[16];
	text_put_number(pid, (uint64_t)program_pid, 10);
	struct injection removal = agent.injection;
	removal.preload = false;
	size_t room = environment_room(environ, &removal);
	char **environment = room ? environment_compose(environ, &removal, alloca(room)) : environ;

	if (answer_fd == STDOUT_FILENO)
		SYSTEM(fcntl, answer_fd, F_SETFD, 0);
	else
		SYSTEM(dup3, answer_fd, STDOUT_FILENO, 0);
	// The name by which the agent was preloaded may stand for another tool's settings.
	const char *arguments[] = { objects_own()->l_name, "collect", pid, NULL };
	SYSTEM(execve, command, arguments, environment);
	static const char complaint[] =
		"heaptally: the agent cannot start its collector, so nothing is recorded\n";
	SYSTEM(write, STDERR_FILENO, complaint, sizeof complaint - 1);
}

bool collector_spawn(const char *agent_path, char address[ADDRESS_MAX_BYTES])
{
	char command[PATH_MAX];
	int answer[2] = { -1, -1 };
	if (!find_command(agent_path, command) || SYSTEM(pipe2, answer, O_CLOEXEC) < 0)
		return false;

	long program_pid = SYSTEM(getpid), child = fork_unnoticed();
	if (child == 0) {
		if (fork_unnoticed() == 0)
			become_collector(command, answer[1], program_pid);
		SYSTEM(exit_group, 0);
	}
	SYSTEM(close, answer[1]);
	while (child > 0 && SYSTEM(wait4, child, NULL, __WALL, NULL) == -EINTR)
		continue;
	long length;
	while ((length = SYSTEM(read, answer[0], address, ADDRESS_MAX_BYTES - 1)) == -EINTR)
		continue;
	SYSTEM(close, answer[0]);
	return length > 0;
}
