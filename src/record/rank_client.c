/// Starts the collector that the MPI ranks of a node share, or joins it.
#include "record/rank_client.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/store.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
	/// How long a rank tries to reach a collector that is starting, ending or not answering.
	RANK_CLIENT_LIMIT_S = 20,
	RETRY_PAUSE_US = 2000,
};

struct rank_client rank_client_none(void)
{
	struct rank_client rank_client = { .owner = { step_find() },
					   .rank_server = { -1, -1 },
					   .connection = -1 };
	if (rank_client.owner.step.rank >= 0)
		rank_client.launcher = step_find_launcher();
	return rank_client;
}

void drop_rank_client(struct rank_client *rank_client)
{
	drop_fd(&rank_client->rank_server.listener);
	drop_fd(&rank_client->rank_server.name_lock);
	drop_fd(&rank_client->connection);
	rank_client->rank_server.listener = rank_client->rank_server.name_lock = rank_client->connection = -1;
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
static struct error *try_to_join(struct rank_client *rank_client, const struct socket_name *name)
{
	SCOPED(fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct ucred peer;
	socklen_t size = sizeof peer;
	limit_waits(fd, RANK_CLIENT_LIMIT_S);
	if (connect(fd, (const struct sockaddr *)&name->address, name->size) < 0)
		return NULL;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid())
		return error_new("another user holds the place where this node's ranks meet");
	if (peer.pid == getpid())
		return error_new("this kernel does not tell who is at the other end of a socket");
	if (recv(fd, &rank_client->greeting, sizeof rank_client->greeting, 0) != sizeof rank_client->greeting)
		return NULL;
	rank_client->connection = take_fd(&fd);
	rank_client->role = ROLE_JOINER;
	rank_client->owner.is_second = rank_client->greeting.has_second_name;
	rank_client->owner.starter_rank = rank_client->greeting.starter_rank;
	return NULL;
}

static struct error *try_to_listen_or_join(struct rank_client *rank_client, const struct socket_name *name)
{
	SCOPED(fd) int listener = take_name(name);
	if (listener < 0 && errno == EADDRINUSE)
		return try_to_join(rank_client, name);
	if (listener < 0 || listen(listener, SOMAXCONN) < 0)
		return error_from_errno(errno, "cannot open the socket where this node's ranks meet");
	rank_client->rank_server.listener = take_fd(&listener);
	rank_client->role = ROLE_STARTER;
	rank_client->owner.starter_rank = rank_client->owner.step.rank;
	return NULL;
}

/// Launchers say how many ranks a node has, but not which.
static void expect_ranks(struct rank_client *rank_client, const struct rank_filter *filter)
{
	const struct step *step = &rank_client->owner.step;
	uint32_t chosen_count = 0;
	for (uint32_t rank = 0; rank < step->rank_count && chosen_count < step->node_rank_count; rank++)
		chosen_count += !rank_is_excluded(filter, (int32_t)rank);
	rank_client->rank_server.expected_count = filter->count ? chosen_count : step->node_rank_count;
	rank_client->rank_server.expects_all = !filter->count;
}

struct error *rank_client_connect(struct rank_client *rank_client, uint64_t options_hash,
				  const struct rank_filter *filter)
{
	const struct socket_name name =
		socket_name("node", hash_mix(rank_client->launcher.identity) + options_hash);
	for (uint64_t limit_ns = clock_now_ns() + RANK_CLIENT_LIMIT_S * NS_PER_S;; usleep(RETRY_PAUSE_US)) {
		TRY(try_to_listen_or_join(rank_client, &name));
		if (rank_client->role != ROLE_ALONE)
			break;
		if (clock_now_ns() > limit_ns)
			return error_new("this node's collector has not answered for %d s",
					 RANK_CLIENT_LIMIT_S);
	}
	rank_client->owner.is_node = true;
	expect_ranks(rank_client, filter);
	return NULL;
}

/// By the profile's own date, since that of a file comes from its server's clock.
static bool is_from_this_step(const struct rank_client *rank_client, const char *path)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = profile_load(path, PART_CORE, &profile);
	return !err && profile->run.started_unix_ns >= rank_client->launcher.started_unix_ns;
}

void rank_client_lock_name(struct rank_client *rank_client, const char *pattern)
{
	if (!pattern || strstr(pattern, "%p"))
		return;
	SCOPED(memory)
	char *path = output_name(pattern, &rank_client->owner, 0), *directory = getcwd(NULL, 0);
	const struct socket_name name =
		socket_name("output", hash_text(hash_text(geteuid(), *path == '/' ? NULL : directory), path));
	rank_client->rank_server.name_lock = take_name(&name);
	rank_client->owner.is_second =
		rank_client->rank_server.name_lock < 0 || is_from_this_step(rank_client, path);
	rank_client->rank_server.has_second_name = rank_client->owner.is_second;
}

void rank_client_join(struct rank_client *rank_client, const struct spawn *spawn)
{
	struct rank_join join = { spawn->pid, rank_client->owner.step.rank, spawn->preload_status };
	memcpy(join.path, spawn->path, sizeof join.path);
	if (send(rank_client->connection, &join, sizeof join, MSG_NOSIGNAL) == sizeof join &&
	    TEMP_FAILURE_RETRY(recv(rank_client->connection, &(char){ 0 }, 1, 0)) == 1)
		limit_waits(rank_client->connection, 0);
	else
		close(take_fd(&rank_client->connection));
}

struct error *rank_client_leave(int connection, pid_t collector_pid, struct owner_message message,
				struct rank_result *out)
{
	if (connection < 0)
		return error_new("this node's collector stopped answering as the rank began");
	// It may have been stopped; the program went on without it, but the profile needs it.
	if (send(connection, &message, sizeof message, MSG_NOSIGNAL) == sizeof message && collector_pid)
		kill(collector_pid, SIGCONT);
	ssize_t got;
	// A collector that ends without reading our message causes one reset, before what it has sent.
	while ((got = recv(connection, out, sizeof *out, 0)) < 0 && (errno == EINTR || errno == ECONNRESET))
		continue;
	if (got != sizeof *out)
		return error_new("this node's collector died; its last checkpoint, if it had made one, is "
				 "still there");
	return out->is_last && *out->failure ? error_new("%s", out->failure) : NULL;
}
