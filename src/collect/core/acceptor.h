/// The thread that accepts connections to the collector's sockets, so that a new process never waits for a
/// round. It also waits for the last message of the owner, which is the process that started the recording.
#pragma once

#include "collect/core/options.h"
#include "collect/intake/endpoint.h"
#include "wire/shared.h"
#include "wire/steering.h"

#include <sys/socket.h>

enum owner_state {
	OWNER_NONE, ///< There is none, or it has gone: the recording ends with its last process.
	OWNER_WAITING,
	OWNER_DONE,
};

struct owner {
	_Atomic enum owner_state state; ///< Stored after `message`.
	struct owner_message message;
};

/// A client, with its first message. A descriptor that is still here after the handler has run is closed.
struct connection {
	int fd;
	int carried_fd; ///< One that came with the message, or -1.
	struct ucred peer;
	const struct steering_request
		*request; ///< The message, if it is from `ctl` or `top`; otherwise NULL.
	uint32_t agent_version; ///< If it is a hello from an agent that has proved itself, its version;
				///< otherwise 0.
};

struct acceptor_options {
	const struct endpoint *endpoint;
	struct control *control; ///< Its doorbell is rung when the owner's state has changed.
	struct owner *owner;
	int owner_fd; ///< May be -1.
	enum owner_state state_after_hangup; ///< For an owner that closes its socket without a message.
	void (*handle)(void *context, struct connection *connection);
	void *context;
};

struct acceptor;

MUST_USE struct error *acceptor_open(struct acceptor_options options, struct acceptor **out);
void acceptor_free(struct acceptor *acceptor);
