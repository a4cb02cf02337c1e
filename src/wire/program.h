/// Examines a program's file before it is run, to learn whether LD_PRELOAD can load the agent into it.
/// Nothing here allocates, so a vfork child may call it.
#pragma once

#include <limits.h>
#include <stdbool.h>

enum preload_status {
	PRELOAD_OK,
	PRELOAD_MISSING, ///< The exec will fail.
	PRELOAD_STATIC,
	PRELOAD_PRIVILEGED, ///< The loader will ignore the preload.
	PRELOAD_INNER_RECORDING, ///< Its environment names another collector.
	PRELOAD_32_BIT,
	PRELOAD_OTHER_MACHINE,
	PRELOAD_OTHER_LIBC,
	PRELOAD_AGENT_UNREADABLE,
	PRELOAD_SANDBOXED, ///< It inherits a seccomp filter that would kill it for what the agent does.
	PRELOAD_OTHER_RANK, ///< The user has chosen not to record its rank.
	PRELOAD_TOO_LONG, ///< Its arguments and environment leave no room for our variables.
	PRELOAD_STATUS_COUNT,
};

/// Whether the preload would make the program's loader complain or fail, or is not wanted.
static inline bool preload_is_forbidden(enum preload_status preload_status)
{
	return preload_status >= PRELOAD_32_BIT;
}

/// `directory` and `path` are as for openat(); an empty path means `directory` itself. A script is
/// judged by its interpreter.
enum preload_status program_inspect(int directory, const char *path, const char *agent_path);

/// The file that execvp() would run, given the value of PATH, which may be NULL.
bool program_search(const char *name, const char *search_path, char found[PATH_MAX]);

/// Whether the file is named like the dynamic loader, which looks static when it is run as a program.
bool program_is_loader(const char *path);
