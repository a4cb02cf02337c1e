#include "collect/intake/lobby.h"

#include "base/memory.h"
#include "base/message.h"
#include "collect/state.h"

#include <poll.h>

enum seat_state {
	SEAT_GREETED,
	SEAT_RUNNING,
	SEAT_LEAVING, ///< Its program has ended, and it waits for a farewell.
	SEAT_EMPTY,
};

struct seat {
	int fd;
	enum seat_state state;
	int32_t owner_pid, root_pid;
};

struct lobby {
	struct collector *collector;
	int listener;
	ARRAY(struct seat) seats;
	ARRAY(struct pollfd) watched; ///< Scratch space: the seats, and then the listener.
	struct map ranks; ///< Those that have arrived.
	int32_t lowest_rank;
	int32_t exit; ///< The first status that was not 0, or 0, or EXIT_UNKNOWN.
	uint64_t last_arrival_ns;
	uint64_t last_loss_ns; ///< When a seat fell empty with its program's end untold; 0 if none has.
	bool has_run_any;
	pthread_mutex_t mutex; ///< For `roots`.
	struct map roots;
};

static void enter_rank(struct lobby *lobby, struct seat *seat, int32_t pid, int32_t rank)
{
	seat->state = SEAT_RUNNING;
	seat->root_pid = pid;
	map_put(&lobby->ranks, (uint64_t)rank, 1);
	lobby->lowest_rank = LESSER(lobby->lowest_rank, rank);
	lobby->last_arrival_ns = clock_now_ns();
	pthread_mutex_lock(&lobby->mutex);
	map_put(&lobby->roots, (uint64_t)pid, 1);
	pthread_mutex_unlock(&lobby->mutex);
}

struct lobby *lobby_new(struct collector *collector)
{
	const struct collector_options *options = collector->options;
	struct lobby *lobby = NEW(struct lobby);
	*lobby = (struct lobby){ collector, options->job->lobby->listener, .lowest_rank = INT32_MAX,
				 .exit = EXIT_UNKNOWN, .mutex = PTHREAD_MUTEX_INITIALIZER };
	array_add(&lobby->seats, { options->owner_fd });
	enter_rank(lobby, lobby->seats.items, options->root_pid, options->job->rank);
	return lobby;
}

static void vacate(struct seat *seat)
{
	close(take_fd(&seat->fd));
	seat->state = SEAT_EMPTY;
}

void lobby_free(struct lobby *lobby)
{
	if (!lobby)
		return;
	ARRAY_EACH(seat, &lobby->seats)
		drop_fd(&seat->fd);
	drop_fd(&lobby->listener);
	array_free(&lobby->seats);
	array_free(&lobby->watched);
	map_free(&lobby->ranks);
	map_free(&lobby->roots);
	free(lobby);
}

bool lobby_has_root(struct lobby *lobby, int32_t pid)
{
	pthread_mutex_lock(&lobby->mutex);
	bool is_root = map_get(&lobby->roots, (uint64_t)pid);
	pthread_mutex_unlock(&lobby->mutex);
	return is_root;
}

/// Anybody can reach the listener, and the greeting holds the token.
static void greet_callers(struct lobby *lobby)
{
	enum {
		MAX_AT_ONCE = 256
	};
	const struct venue *venue = lobby->collector->venue;
	const struct job_options *job = lobby->collector->options->job;
	struct lobby_greeting greeting = { getpid(), job->rank, job->lobby->has_second_name };
	snprintf(greeting.address_text, sizeof greeting.address_text, "%s", venue->address_text);
	for (int i = 0; i < MAX_AT_ONCE; i++) {
		SCOPED(fd) int fd = accept4(lobby->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		struct ucred peer;
		socklen_t size = sizeof peer;
		if (fd < 0)
			return;
		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
		    peer.uid == venue->address.uid && message_send(fd, &greeting, sizeof greeting, -1))
			array_add(&lobby->seats, { take_fd(&fd), SEAT_GREETED, peer.pid });
	}
}

static bool hear_arrival(struct lobby *lobby, struct seat *seat)
{
	struct lobby_arrival arrival;
	if (recv(seat->fd, &arrival, sizeof arrival, MSG_DONTWAIT) != sizeof arrival || arrival.pid <= 0 ||
	    arrival.rank < 0 || arrival.verdict >= VERDICT_COUNT)
		return false;
	arrival.path[sizeof arrival.path - 1] = '\0';
	struct collector *collector = lobby->collector;
	struct member *root = family_member(collector, arrival.pid);
	family_expect(collector, root, arrival.verdict, arrival.path);
	collector_process(collector, root)->rank = arrival.rank;
	collector_process(collector, root)->parent_pid = seat->owner_pid;
	enter_rank(lobby, seat, arrival.pid, arrival.rank);
	return message_send(seat->fd, "", 1, -1);
}

static bool hear_departure(struct lobby *lobby, struct seat *seat)
{
	struct owner_message message;
	if (recv(seat->fd, &message, sizeof message, MSG_DONTWAIT) != sizeof message)
		return false;
	seat->state = SEAT_LEAVING;
	lobby->has_run_any |= !message.discard;
	if (lobby->exit <= 0)
		lobby->exit = message.exit;
	struct collector *collector = lobby->collector;
	uint32_t row = map_get(&collector->family.row_by_pid, (uint64_t)seat->root_pid);
	if (collector->profile->processes.items[row].pid == seat->root_pid)
		collector->profile->processes.items[row].exit = message.exit;
	return true;
}

static void hear(struct lobby *lobby, struct seat *seat)
{
	bool stays = seat->state == SEAT_GREETED   ? hear_arrival(lobby, seat)
		     : seat->state == SEAT_RUNNING ? hear_departure(lobby, seat)
						   : false;
	if (stays)
		return;
	if (seat->state == SEAT_RUNNING)
		lobby->last_loss_ns = clock_now_ns();
	vacate(seat);
}

static void hear_all(struct lobby *lobby)
{
	size_t seat_count = lobby->seats.count;
	lobby->watched.count = 0;
	ARRAY_EACH(seat, &lobby->seats)
		array_add(&lobby->watched, { seat->fd, POLLIN });
	array_add(&lobby->watched, { lobby->listener, POLLIN });
	if (poll(lobby->watched.items, lobby->watched.count, 0) <= 0)
		return;
	for (size_t i = 0; i < seat_count; i++)
		if (lobby->watched.items[i].revents)
			hear(lobby, &lobby->seats.items[i]);
	if (lobby->watched.items[seat_count].revents)
		greet_callers(lobby);
}

static void see_off(struct seat *seat, const struct lobby_farewell *farewell)
{
	message_send(seat->fd, farewell, sizeof *farewell, -1);
	vacate(seat);
}

/// Lets go whoever is leaving, as long as somebody else stays.
static void thin_out(struct lobby *lobby)
{
	static const struct lobby_farewell not_last;
	size_t taken_count = 0, kept_count = 0;
	ARRAY_EACH(seat, &lobby->seats)
		taken_count += seat->state != SEAT_EMPTY;
	ARRAY_EACH(seat, &lobby->seats) {
		if (seat->state == SEAT_LEAVING && taken_count > 1) {
			see_off(seat, &not_last);
			taken_count--;
		}
		if (seat->state != SEAT_EMPTY)
			lobby->seats.items[kept_count++] = *seat;
	}
	lobby->seats.count = kept_count;
}

static bool lacks_ranks(const struct lobby *lobby)
{
	return lobby->ranks.count < lobby->collector->options->job->lobby->expected_count;
}

static bool is_recent(uint64_t then_ns)
{
	return then_ns && clock_now_ns() < then_ns + LOBBY_PATIENCE_S * NS_PER_S;
}

/// For a rank that is due, or for the processes of one that was killed, which are most likely dying too.
static bool is_worth_waiting(const struct lobby *lobby)
{
	return (lacks_ranks(lobby) && is_recent(lobby->last_arrival_ns)) ||
	       (is_recent(lobby->last_loss_ns) && family_is_alive(lobby->collector));
}

void lobby_tend(struct lobby *lobby)
{
	struct collector *collector = lobby->collector;
	hear_all(lobby);
	thin_out(lobby);
	collector->last_message.discard = !lobby->has_run_any && !lobby->last_loss_ns;
	if (!lobby->seats.count)
		collector->owner = OWNER_NONE;
	else if (lobby->seats.items->state == SEAT_LEAVING && !is_worth_waiting(lobby))
		collector->owner = OWNER_DONE;
	else
		collector->owner = OWNER_WAITING;
}

void lobby_close(struct lobby *lobby)
{
	close(take_fd(&lobby->listener));
}

void lobby_conclude(const struct lobby *lobby)
{
	const struct job_options *job = lobby->collector->options->job;
	struct profile *profile = lobby->collector->profile;
	profile->run.exit = !lobby->exit && lobby->last_loss_ns ? EXIT_UNKNOWN : lobby->exit;
	if (lacks_ranks(lobby) && job->lobby->expects_all)
		profile_note(
			profile, "missing_ranks", 0,
			"This profile has %zu of the %u ranks on %s. The others ran without heaptally, or "
			"have their own because they came late, with other options or in another container.",
			lobby->ranks.count, job->lobby->expected_count, job->node);
}

void lobby_dismiss(struct lobby *lobby, const struct error *err)
{
	const struct collector_options *options = lobby->collector->options;
	struct lobby_farewell farewell = { true, lobby->lowest_rank, (uint32_t)lobby->ranks.count };
	snprintf(farewell.directory, sizeof farewell.directory, "%s",
		 options->directory ? options->directory : "");
	snprintf(farewell.output_path, sizeof farewell.output_path, "%s", options->output_path);
	snprintf(farewell.failure, sizeof farewell.failure, "%s", err ? error_text(err) : "");
	drop_fd(&options->job->lobby->name_claim);
	// There are several only if the recording was cut short. They read it when their programs end.
	ARRAY_EACH(seat, &lobby->seats) {
		if (seat->state == SEAT_GREETED)
			continue;
		see_off(seat, &farewell);
		farewell.is_last = false;
	}
}
