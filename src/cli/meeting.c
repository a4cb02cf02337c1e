#include "cli/meeting.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/store.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
	/// How long a rank tries to reach a collector that is starting, ending or not answering.
	MEETING_LIMIT_S = 20,
	RETRY_PAUSE_US = 2000,
};

struct meeting meeting_none(void)
{
	struct meeting meeting = { .owner = { step_find() }, .lobby = { -1, -1 }, .seat = -1 };
	if (meeting.owner.step.rank >= 0)
		meeting.launcher = step_find_launcher();
	return meeting;
}

void drop_meeting(struct meeting *meeting)
{
	drop_fd(&meeting->lobby.listener);
	drop_fd(&meeting->lobby.name_claim);
	drop_fd(&meeting->seat);
	meeting->lobby.listener = meeting->lobby.name_claim = meeting->seat = -1;
}

/// Abstract, so that it is no file, only one process can take it, and it goes with that process.
/// Any user can take one or call it, so each side checks who the other is.
struct socket_name {
	struct sockaddr_un address;
	socklen_t size;
};

static struct socket_name socket_name(const char *purpose, uint64_t key)
{
	struct address address = { 0 };
	struct socket_name name;
	snprintf(address.path, sizeof address.path, "heaptally-%s-%016" PRIx64, purpose, key);
	name.size = address_socket_name(&address, true, &name.address);
	return name;
}

/// Returns the socket, or -1 with errno.
static int take_name(const struct socket_name *name)
{
	SCOPED(fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return fd >= 0 && bind(fd, (const struct sockaddr *)&name->address, name->size) == 0 ? take_fd(&fd)
											     : -1;
}

static void limit_waits(int fd, time_t seconds)
{
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ seconds }, sizeof(struct timeval));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ seconds }, sizeof(struct timeval));
}

/// Leaves the role as it is if nobody greets, as when the recording is just ending.
static struct error *try_to_join(struct meeting *meeting, const struct socket_name *name)
{
	SCOPED(fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct ucred peer;
	socklen_t size = sizeof peer;
	limit_waits(fd, MEETING_LIMIT_S);
	if (connect(fd, (const struct sockaddr *)&name->address, name->size) < 0)
		return NULL;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid())
		return error_new("another user holds the place where this node's ranks meet");
	if (recv(fd, &meeting->greeting, sizeof meeting->greeting, 0) != sizeof meeting->greeting)
		return NULL;
	meeting->seat = take_fd(&fd);
	meeting->role = ROLE_GUEST;
	meeting->owner.is_second = meeting->greeting.has_second_name;
	meeting->owner.founder_rank = meeting->greeting.founder_rank;
	return NULL;
}

static struct error *try_to_meet(struct meeting *meeting, const struct socket_name *name)
{
	SCOPED(fd) int listener = take_name(name);
	if (listener < 0 && errno == EADDRINUSE)
		return try_to_join(meeting, name);
	if (listener < 0 || listen(listener, SOMAXCONN) < 0)
		return error_from_errno(errno, "cannot open the socket where this node's ranks meet");
	meeting->lobby.listener = take_fd(&listener);
	meeting->role = ROLE_FOUNDER;
	meeting->owner.founder_rank = meeting->owner.step.rank;
	return NULL;
}

/// Launchers say how many ranks a node has, but not which.
static void expect_ranks(struct meeting *meeting, const struct rank_choice *choice)
{
	const struct step *step = &meeting->owner.step;
	uint32_t chosen_count = 0;
	for (uint32_t rank = 0; rank < step->rank_count && chosen_count < step->node_rank_count; rank++)
		chosen_count += !rank_is_left_out(choice, (int32_t)rank);
	meeting->lobby.expected_count = choice->count ? chosen_count : step->node_rank_count;
	meeting->lobby.expects_all = !choice->count;
}

struct error *meeting_attend(struct meeting *meeting, uint64_t options_hash, const struct rank_choice *choice)
{
	const struct socket_name name =
		socket_name("node", hash_mix(meeting->launcher.identity) + options_hash);
	for (uint64_t limit_ns = clock_now_ns() + MEETING_LIMIT_S * NS_PER_S;; usleep(RETRY_PAUSE_US)) {
		TRY(try_to_meet(meeting, &name));
		if (meeting->role != ROLE_ALONE)
			break;
		if (clock_now_ns() > limit_ns)
			return error_new("this node's collector has not answered for %d s", MEETING_LIMIT_S);
	}
	meeting->owner.is_node = true;
	expect_ranks(meeting, choice);
	return NULL;
}

/// By the profile's own date, since that of a file comes from its server's clock.
static bool is_from_this_step(const struct meeting *meeting, const char *path)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = profile_load(path, PART_CORE, &profile);
	return !err && profile->run.started_unix_ns >= meeting->launcher.started_unix_ns;
}

void meeting_claim_name(struct meeting *meeting, const char *pattern)
{
	if (!pattern || strstr(pattern, "%p"))
		return;
	SCOPED(memory) char *path = output_name(pattern, &meeting->owner, 0), *directory = getcwd(NULL, 0);
	const struct socket_name name =
		socket_name("output", hash_text(hash_text(geteuid(), *path == '/' ? NULL : directory), path));
	meeting->lobby.name_claim = take_name(&name);
	meeting->owner.is_second = meeting->lobby.name_claim < 0 || is_from_this_step(meeting, path);
	meeting->lobby.has_second_name = meeting->owner.is_second;
}

void meeting_arrive(struct meeting *meeting, const struct spawn *spawn)
{
	struct lobby_arrival arrival = { spawn->pid, meeting->owner.step.rank, spawn->verdict };
	memcpy(arrival.path, spawn->path, sizeof arrival.path);
	if (send(meeting->seat, &arrival, sizeof arrival, MSG_NOSIGNAL) == sizeof arrival &&
	    TEMP_FAILURE_RETRY(recv(meeting->seat, &(char){ 0 }, 1, 0)) == 1)
		limit_waits(meeting->seat, 0);
	else
		close(take_fd(&meeting->seat));
}

struct error *meeting_leave(int seat, pid_t collector_pid, struct owner_message message,
			    struct lobby_farewell *out)
{
	if (seat < 0)
		return error_new("this node's collector stopped answering as the rank began");
	// It may have been stopped; the program went on without it, but the profile needs it.
	if (send(seat, &message, sizeof message, MSG_NOSIGNAL) == sizeof message && collector_pid)
		kill(collector_pid, SIGCONT);
	ssize_t got;
	// A collector that ends without reading our message causes one reset, before what it has sent.
	while ((got = recv(seat, out, sizeof *out, 0)) < 0 && (errno == EINTR || errno == ECONNRESET))
		continue;
	if (got != sizeof *out)
		return error_new("this node's collector died; its last checkpoint, if it had made one, is "
				 "still there");
	return out->is_last && *out->failure ? error_new("%s", out->failure) : NULL;
}
