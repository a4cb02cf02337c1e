/// The messages by which `heaptally ctl` and `top` control a collector: one request on its socket, and one
/// answer.
#pragma once

#include "wire/record.h"

#include <stdbool.h>

/// The shared memory's name in /proc/PID/maps is this, and then the socket's path.
#define MEMORY_NAME_PREFIX "heaptally:"

enum steering_verb {
	STEER_START,
	STEER_STOP,
	STEER_MARK,
	STEER_SNAPSHOT, ///< The answer comes once the profile is saved, and its text is the path.
	STEER_STATUS, ///< The answer's text is the profile's path.
	STEER_LIVE_PROFILE, ///< The answer carries the descriptor of a profile of this moment.
	/// The name is the path of a file of `struct older_range`s. The process stays stopped until the
	/// answer.
	STEER_OLDER_BLOCKS,
	STEER_VERB_COUNT,
};

/// A collector tells it from an agent's hello by its size.
struct steering_request {
	uint32_t version; ///< WIRE_VERSION.
	uint32_t verb;
	char name[NAME_MAX_BYTES + 1];
};

struct steering_answer {
	bool failed; ///< The text says why.
	bool was_recording; ///< Before the request.
	char text[4096];
};
