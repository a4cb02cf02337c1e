/// Looks at a program before it is run, to learn whether the agent can go with it.
/// Nothing here allocates, so a vfork child may call it.
#pragma once

#include <limits.h>
#include <stdbool.h>

enum verdict {
	VERDICT_LOADS,
	VERDICT_MISSING, ///< The exec will fail.
	VERDICT_STATIC,
	VERDICT_PRIVILEGED, ///< The loader will ignore the preload.
	VERDICT_32_BIT,
	VERDICT_OTHER_MACHINE,
	VERDICT_OTHER_LIBC,
	VERDICT_AGENT_UNREADABLE,
	VERDICT_SANDBOXED, ///< It inherits a seccomp filter that would kill it for what the agent does.
	VERDICT_OTHER_RANK, ///< The user has chosen not to record its rank.
	VERDICT_TOO_LONG, ///< Its arguments and environment leave no room for our variables.
	VERDICT_COUNT,
};

/// Whether the preload would make the program's loader complain or fail, or is not wanted.
static inline bool verdict_forbids_preload(enum verdict verdict)
{
	return verdict >= VERDICT_32_BIT;
}

/// `directory` and `path` are as for openat(); an empty path means `directory` itself. A script is
/// judged by its interpreter.
enum verdict program_inspect(int directory, const char *path, const char *agent_path);

/// The file that execvp() would run, given the value of PATH, which may be NULL.
bool program_search(const char *name, const char *search_path, char found[PATH_MAX]);
