/// Adds LD_PRELOAD and HEAPTALLY_COLLECTOR to a program's environment, or takes the agent out of it.
/// Nothing here allocates, so a vfork child may call it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct injection {
	const char *agent_path;
	const char *address_entry; ///< The whole "NAME=value".
	bool preload; ///< False takes the agent out of LD_PRELOAD.
};

/// The value, or NULL. `environment` may be NULL here and below.
const char *environment_get(char *const *environment, const char *name);
/// -1 unless the value is a number of at most nine digits.
int32_t environment_get_number(char *const *environment, const char *name);

/// Whether it names another collector than ours.
bool environment_is_of_inner_recording(char *const *environment, const struct injection *injection);
/// The room that environment_compose() needs, or 0 if the environment is right as it is.
/// One that names another collector belongs to a recording within ours, and is right.
size_t environment_room(char *const *environment, const struct injection *injection);
/// Builds the new environment in `room`, which is aligned for pointers. It borrows the old strings.
char **environment_compose(char *const *environment, const struct injection *injection, void *room);
