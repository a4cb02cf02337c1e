#include "collect/intake/door.h"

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
	WATCH_CALLERS = WATCH_LISTENERS + 2,
	MAX_CALLERS = 256
};

struct door {
	struct collector *collector;
	pthread_t thread;
	/// Callers that have connected but not yet spoken come last, the oldest first.
	struct pollfd watched[WATCH_CALLERS + MAX_CALLERS];
	size_t watched_count;
};

static bool is_trusted(const struct venue *venue, const struct ucred *peer, const struct hello *hello)
{
	return secrets_agree(hello->token, venue->address.token) || peer->uid == venue->address.uid;
}

static void welcome(const struct collector *collector, int fd, pid_t pid)
{
	struct welcome message = { pid, collector->lobby && lobby_has_root(collector->lobby, pid) };
	memcpy(message.proof, collector->venue->address.proof, SECRET_LENGTH);
	memcpy(message.tracker_paths, collector->options->recording.tracking.module_paths,
	       sizeof message.tracker_paths);
	message_send(fd, &message, sizeof message, collector->venue->memory_fd);
}

/// False if the caller has not spoken yet. Otherwise it is done with.
static bool answer(struct door *door, int fd)
{
	const struct venue *venue = door->collector->venue;
	union {
		struct hello hello;
		struct steering_request request;
	} message;
	struct ucred peer;
	socklen_t size = sizeof peer;
	SCOPED(fd) int lent = -1;
	ssize_t got = message_receive(fd, &message, sizeof message, &lent);
	if (got < 0 && errno == EAGAIN)
		return false;
	if (got == sizeof message.request) {
		requests_admit(door->collector, fd, &message.request);
		return true;
	}
	const struct hello hello = message.hello;
	if (got == sizeof hello && hello.version == PATCH_HELLO_VERSION &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && is_trusted(venue, &peer, &hello)) {
		patch_desk_serve(door->collector->patch_desk, fd);
		return true;
	}
	if (got == sizeof hello && hello.version == WIRE_VERSION &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && is_trusted(venue, &peer, &hello)) {
		if (lent >= 0)
			leak_checks_borrow(door->collector, peer.pid, take_fd(&lent));
		else
			welcome(door->collector, fd, peer.pid);
	}
	close(fd);
	return true;
}

static void forget_caller(struct door *door, size_t index)
{
	door->watched_count--;
	memmove(door->watched + index, door->watched + index + 1,
		(door->watched_count - index) * sizeof *door->watched);
}

static void admit(struct door *door, int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0 && errno != EAGAIN)
		usleep(1000); // Out of descriptors; do not spin.
	if (fd < 0 || answer(door, fd))
		return;
	if (door->watched_count == LENGTH(door->watched)) {
		close(door->watched[WATCH_CALLERS].fd);
		forget_caller(door, WATCH_CALLERS);
	}
	door->watched[door->watched_count++] = (struct pollfd){ fd, POLLIN };
}

static void hear_owner(struct door *door)
{
	struct collector *collector = door->collector;
	struct owner_message message;
	if (read(door->watched[WATCH_OWNER].fd, &message, sizeof message) == sizeof message) {
		collector->last_message = message;
		collector->owner = OWNER_DONE;
	} else {
		collector->owner = OWNER_NONE;
	}
	door->watched[WATCH_OWNER].fd = -1;
	control_ring_doorbell(collector->control);
}

static void *keep_door(void *argument)
{
	struct door *door = argument;
	while (!door->watched[WATCH_STOP].revents) {
		if (poll(door->watched, door->watched_count, -1) < 0)
			continue;
		for (size_t i = door->watched_count; i-- > WATCH_CALLERS;)
			if (door->watched[i].revents && answer(door, door->watched[i].fd))
				forget_caller(door, i);
		for (size_t i = WATCH_LISTENERS; i < WATCH_CALLERS; i++)
			if (door->watched[i].revents)
				admit(door, door->watched[i].fd);
		if (door->watched[WATCH_OWNER].revents)
			hear_owner(door);
	}
	return NULL;
}

struct error *door_open(struct collector *collector, struct door **out)
{
	SCOPED(fd) int stop_fd = eventfd(0, EFD_CLOEXEC);
	SCOPED(memory) struct door *door = NEW(struct door);
	*door = (struct door){ .collector = collector,
			       .watched = { { stop_fd, POLLIN },
					    { collector->lobby ? -1 : collector->options->owner_fd, POLLIN },
					    { collector->venue->listeners[0], POLLIN },
					    { collector->venue->listeners[1], POLLIN } },
			       .watched_count = WATCH_CALLERS };
	int failure = stop_fd < 0 ? errno : pthread_create(&door->thread, NULL, keep_door, door);
	if (failure)
		return error_from_errno(failure, "cannot start the collector's thread");
	take_fd(&stop_fd);
	*out = TAKE(door);
	return NULL;
}

void door_free(struct door *door)
{
	if (!door)
		return;
	eventfd_write(door->watched[WATCH_STOP].fd, 1);
	pthread_join(door->thread, NULL);
	close(door->watched[WATCH_STOP].fd);
	for (size_t i = WATCH_CALLERS; i < door->watched_count; i++)
		close(door->watched[i].fd);
	free(door);
}
