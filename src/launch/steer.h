/// Finds the collector of a running process, and sends it the requests of `heaptally ctl` and `top`.
#pragma once

#include "base/error.h"
#include "wire/handshake.h"
#include "wire/steering.h"

/// `pid` is a recorded process, or the `heaptally` that records it. The address stays good after it has gone.
MUST_USE struct error *steer_find(int32_t pid, struct address *out);

/// Sends a request, and returns the descriptor on which its answer comes. `name` may be NULL.
/// The error's number is ECONNREFUSED if the recording has ended, here and below.
MUST_USE struct error *steer_send(const struct address *address, enum steering_verb verb, const char *name,
				  int *connection);
/// Waits for the answer; a refusal is an error. `*profile_fd` gets the descriptor that it carries, or -1.
MUST_USE struct error *steer_receive(int connection, struct steering_answer *answer, int *profile_fd);
