/// The thread that accepts connections to the collector's sockets.
#include "collect/core/acceptor.h"

#include "base/memory.h"
#include "base/message.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
	WATCH_STOP,
	WATCH_OWNER,
	WATCH_LISTENERS,
	WATCH_CLIENTS = WATCH_LISTENERS + 2,
	MAX_CLIENTS = 256
};

struct acceptor {
	struct acceptor_options options;
	pthread_t thread;
	/// Clients that have connected but sent nothing yet come last, the oldest first.
	struct pollfd watched[WATCH_CLIENTS + MAX_CLIENTS];
	size_t watched_count;
};

static bool is_trusted(const struct endpoint *endpoint, const struct ucred *peer, const struct hello *hello)
{
	return secrets_agree(hello->token, endpoint->address.token) || peer->uid == endpoint->address.uid;
}

/// False if the client has sent nothing yet. Otherwise its socket has been closed or handed on.
static bool answer(struct acceptor *acceptor, int fd)
{
	union {
		struct hello hello;
		struct steering_request request;
	} message;
	struct connection connection = { fd, -1 };
	ssize_t got = message_find_sender(fd, &connection.peer)
			      ? message_receive(fd, &message, sizeof message, &connection.carried_fd)
			      : -1;
	if (got < 0 && errno == EAGAIN)
		return false;
	if (got == sizeof message.request)
		connection.request = &message.request;
	else if (got == sizeof message.hello &&
		 is_trusted(acceptor->options.endpoint, &connection.peer, &message.hello))
		connection.agent_version = message.hello.version;
	acceptor->options.handle(acceptor->options.context, &connection);
	drop_fd(&connection.fd);
	drop_fd(&connection.carried_fd);
	return true;
}

static void remove_client(struct acceptor *acceptor, size_t index)
{
	acceptor->watched_count--;
	memmove(acceptor->watched + index, acceptor->watched + index + 1,
		(acceptor->watched_count - index) * sizeof *acceptor->watched);
}

static void accept_client(struct acceptor *acceptor, int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0 && errno != EAGAIN)
		usleep(1000); // Out of descriptors; do not spin.
	if (fd < 0 || answer(acceptor, fd))
		return;
	if (acceptor->watched_count == LENGTH(acceptor->watched)) {
		close(acceptor->watched[WATCH_CLIENTS].fd);
		remove_client(acceptor, WATCH_CLIENTS);
	}
	acceptor->watched[acceptor->watched_count++] = (struct pollfd){ fd, POLLIN };
}

static void read_owner_message(struct acceptor *acceptor)
{
	struct owner *owner = acceptor->options.owner;
	struct owner_message message;
	bool has_message =
		read(acceptor->watched[WATCH_OWNER].fd, &message, sizeof message) == sizeof message;
	if (has_message)
		owner->message = message;
	owner->state = has_message ? OWNER_DONE : acceptor->options.state_after_hangup;
	acceptor->watched[WATCH_OWNER].fd = -1;
	control_ring_doorbell(acceptor->options.control);
}

static void *run_acceptor(void *argument)
{
	struct acceptor *acceptor = argument;
	while (!acceptor->watched[WATCH_STOP].revents) {
		if (poll(acceptor->watched, acceptor->watched_count, -1) < 0)
			continue;
		for (size_t i = acceptor->watched_count; i-- > WATCH_CLIENTS;)
			if (acceptor->watched[i].revents && answer(acceptor, acceptor->watched[i].fd))
				remove_client(acceptor, i);
		for (size_t i = WATCH_LISTENERS; i < WATCH_CLIENTS; i++)
			if (acceptor->watched[i].revents)
				accept_client(acceptor, acceptor->watched[i].fd);
		if (acceptor->watched[WATCH_OWNER].revents)
			read_owner_message(acceptor);
	}
	return NULL;
}

struct error *acceptor_open(struct acceptor_options options, struct acceptor **out)
{
	SCOPED(fd) int stop_fd = eventfd(0, EFD_CLOEXEC);
	SCOPED(memory) struct acceptor *acceptor = NEW(struct acceptor);
	*acceptor = (struct acceptor){ .options = options,
				       .watched = { { stop_fd, POLLIN },
						    { options.owner_fd, POLLIN },
						    { options.endpoint->listeners[0], POLLIN },
						    { options.endpoint->listeners[1], POLLIN } },
				       .watched_count = WATCH_CLIENTS };
	int failure = stop_fd < 0 ? errno : pthread_create(&acceptor->thread, NULL, run_acceptor, acceptor);
	if (failure)
		return error_from_errno(failure, "cannot start the collector's thread");
	take_fd(&stop_fd);
	*out = TAKE(acceptor);
	return NULL;
}

void acceptor_free(struct acceptor *acceptor)
{
	if (!acceptor)
		return;
	eventfd_write(acceptor->watched[WATCH_STOP].fd, 1);
	pthread_join(acceptor->thread, NULL);
	close(acceptor->watched[WATCH_STOP].fd);
	for (size_t i = WATCH_CLIENTS; i < acceptor->watched_count; i++)
		close(acceptor->watched[i].fd);
	free(acceptor);
}
