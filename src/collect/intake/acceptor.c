#include "collect/intake/acceptor.h"

#include "base/memory.h"
#include "base/message.h"
#include "collect/leaks/checks.h"
#include "collect/patches/desk.h"
#include "collect/state.h"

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
	struct collector *collector;
	pthread_t thread;
	/// Callers that have connected but not yet spoken come last, the oldest first.
	struct pollfd watched[WATCH_CLIENTS + MAX_CLIENTS];
	size_t watched_count;
};

static bool is_trusted(const struct endpoint *endpoint, const struct ucred *peer, const struct hello *hello)
{
	return secrets_agree(hello->token, endpoint->address.token) || peer->uid == endpoint->address.uid;
}

static void welcome(const struct collector *collector, int fd, pid_t pid)
{
	struct welcome message = { pid, collector->rank_server &&
						rank_server_has_root(collector->rank_server, pid) };
	memcpy(message.proof, collector->endpoint->address.proof, SECRET_LENGTH);
	memcpy(message.tracker_paths, collector->options->recording.tracking.module_paths,
	       sizeof message.tracker_paths);
	message_send(fd, &message, sizeof message, collector->endpoint->memory_fd);
}

/// False if the caller has not spoken yet. Otherwise it is done with.
static bool answer(struct acceptor *acceptor, int fd)
{
	const struct endpoint *endpoint = acceptor->collector->endpoint;
	union {
		struct hello hello;
		struct steering_request request;
	} message;
	struct ucred peer;
	if (!message_find_sender(fd, &peer)) {
		if (errno == EAGAIN)
			return false;
		close(fd);
		return true;
	}
	SCOPED(fd) int lent = -1;
	ssize_t got = message_receive(fd, &message, sizeof message, &lent);
	if (got < 0 && errno == EAGAIN)
		return false;
	if (got == sizeof message.request) {
		requests_admit(acceptor->collector, fd, peer.uid, &message.request);
		return true;
	}
	const struct hello hello = message.hello;
	if (got == sizeof hello && hello.version == PATCH_HELLO_VERSION &&
	    is_trusted(endpoint, &peer, &hello)) {
		patch_desk_serve(acceptor->collector->patch_desk, fd);
		return true;
	}
	if (got == sizeof hello && hello.version == WIRE_VERSION && is_trusted(endpoint, &peer, &hello)) {
		if (lent >= 0)
			leak_checks_borrow(acceptor->collector, peer.pid, take_fd(&lent));
		else
			welcome(acceptor->collector, fd, peer.pid);
	}
	close(fd);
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
	struct collector *collector = acceptor->collector;
	struct owner_message message;
	if (read(acceptor->watched[WATCH_OWNER].fd, &message, sizeof message) == sizeof message) {
		collector->last_message = message;
		collector->owner = OWNER_DONE;
	} else {
		// After an attach, nobody else could ever end the recording.
		collector->owner = collector->options->is_attached ? OWNER_DONE : OWNER_NONE;
	}
	acceptor->watched[WATCH_OWNER].fd = -1;
	control_ring_doorbell(collector->control);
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

struct error *acceptor_open(struct collector *collector, struct acceptor **out)
{
	SCOPED(fd) int stop_fd = eventfd(0, EFD_CLOEXEC);
	SCOPED(memory) struct acceptor *acceptor = NEW(struct acceptor);
	*acceptor = (struct acceptor){
		.collector = collector,
		.watched = { { stop_fd, POLLIN },
			     { collector->rank_server ? -1 : collector->options->owner_fd, POLLIN },
			     { collector->endpoint->listeners[0], POLLIN },
			     { collector->endpoint->listeners[1], POLLIN } },
		.watched_count = WATCH_CLIENTS
	};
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
