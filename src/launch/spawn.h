/// Starts the program to be profiled, and waits for it and all its descendants.
#pragma once

#include "base/error.h"
#include "wire/program.h"

#include <signal.h>
#include <sys/types.h>

struct spawn_request {
	char *const *arguments;
	const char *agent_path;
	const char *address; ///< Of the collector.
	/// Load no agent, and let a child of the caller trace the program.
	bool is_traced;
	bool fixes_addresses; ///< Turn off the randomisation of the address space.
};

/// The program's process. It exists, so that its id is known, but runs nothing until spawn_release().
struct spawn {
	pid_t pid;
	int gate_fd;
	char path[PATH_MAX];
	enum preload_status preload_status;
};

/// The agent that belongs to this executable. The caller frees it.
MUST_USE struct error *spawn_find_agent(char **path);

/// Makes the caller itself the program, whose file is `path`. Returns only if that fails.
MUST_USE struct error *spawn_in_place(const struct spawn_request *request, const char *path);

/// From here on, the signals that spawn_wait() handles are blocked in the caller.
MUST_USE struct error *spawn_prepare(const struct spawn_request *request, struct spawn *out);
/// Lets it run the program. If that fails, the process ends, and the error has the number from exec.
MUST_USE struct error *spawn_release(struct spawn *spawn, const char *name);
/// Ends and reaps a process that has not been released. Does nothing to one that has.
void drop_spawn(struct spawn *spawn);

/// Whether `fixes_addresses` has any effect here. Docker's seccomp profile forbids it.
bool spawn_can_fix_addresses(void);

struct spawn_waiting {
	pid_t ignored_child; ///< The collector: neither waited for nor counted.
	/// Called once, if descendants are still running a while after the program has ended. May be NULL.
	void (*lingering)(const char *description);
	/// A process that signals the program too whenever it signals the caller, or 0.
	pid_t broadcaster;
};

struct spawn_end {
	int status; ///< As a shell gives it.
	bool died_of_ctrl_c;
	bool interrupted; ///< A signal ended the wait for the descendants.
	bool reaped_ignored; ///< The ignored child ended meanwhile.
};

/// Signals that another process sends to the caller go on to the program. On a terminal, the caller stops
/// when the program does.
struct spawn_end spawn_wait(const struct spawn *spawn, const struct spawn_waiting *waiting);
/// Ends the caller the way the program ended. A shell aborts its script only if SIGINT killed the child.
void spawn_die_of_ctrl_c(void);
