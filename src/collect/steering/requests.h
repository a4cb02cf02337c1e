/// What `ctl` and `top` ask of a running collector.
#pragma once

#include "base/array.h"
#include "wire/steering.h"

#include <sys/types.h>

struct collector;

/// Those that wait for their turn.
struct requests {
	struct request **items;
	size_t count, capacity;
	uint64_t next_glance_us;
};

/// For the door's thread. Takes over `fd`, on which the answer goes. Only our own user and root may steer.
void requests_admit(struct collector *collector, int fd, uid_t sender,
		    const struct steering_request *message);
/// After a round, and before the inbox is run: so all that happened before a request is in the books.
void requests_serve(struct collector *collector);
/// While the scribe is idle: starts on a request that needs a profile. False if there is none yet.
bool requests_serve_profile(struct collector *collector);
void requests_free(struct requests *requests);
