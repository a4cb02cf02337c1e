/// Lets the other MPI ranks of a node join this collector's recording.
#include "collect/core/rank_server.h"

#include "base/memory.h"
#include "base/message.h"

#include <poll.h>

enum client_state {
	CLIENT_GREETED,
	CLIENT_RUNNING,
	CLIENT_FINISHED, ///< Its program has ended, and it waits for its result.
	CLIENT_CLOSED,
};

struct client {
	int fd;
	enum client_state state;
	int32_t owner_pid, root_pid;
};

struct rank_server {
	const struct collector_options *options;
	const struct endpoint *endpoint;
	struct process_tree *tree;
	int listener;
	ARRAY(struct client) clients;
	ARRAY(struct pollfd) watched; ///< Scratch space: the clients, and then the listener.
	struct map ranks; ///< Those that have joined.
	int32_t lowest_rank;
	int32_t exit; ///< The first status that was not 0, or 0, or EXIT_UNKNOWN.
	uint64_t last_arrival_ns;
	uint64_t last_loss_ns; ///< When a client last hung up without reporting its program's end; 0 if none
			       ///< has.
	bool has_run_any;
	pthread_mutex_t mutex; ///< For `roots`.
	struct map roots;
};

static void enter_rank(struct rank_server *rank_server, struct client *client, int32_t pid, int32_t rank)
{
	client->state = CLIENT_RUNNING;
	client->root_pid = pid;
	map_put(&rank_server->ranks, (uint64_t)rank, 1);
	rank_server->lowest_rank = LESSER(rank_server->lowest_rank, rank);
	rank_server->last_arrival_ns = clock_now_ns();
	pthread_mutex_lock(&rank_server->mutex);
	map_put(&rank_server->roots, (uint64_t)pid, 1);
	pthread_mutex_unlock(&rank_server->mutex);
}

struct rank_server *rank_server_new(const struct collector_options *options, const struct endpoint *endpoint,
				    struct process_tree *tree)
{
	struct rank_server *rank_server = NEW(struct rank_server);
	*rank_server = (struct rank_server){ options,
					     endpoint,
					     tree,
					     options->job->rank_server->listener,
					     .lowest_rank = INT32_MAX,
					     .exit = EXIT_UNKNOWN,
					     .mutex = PTHREAD_MUTEX_INITIALIZER };
	array_add(&rank_server->clients, { options->owner_fd });
	enter_rank(rank_server, rank_server->clients.items, options->root_pid, options->job->rank);
	return rank_server;
}

static void close_client(struct client *client)
{
	close(take_fd(&client->fd));
	client->state = CLIENT_CLOSED;
}

void rank_server_free(struct rank_server *rank_server)
{
	if (!rank_server)
		return;
	ARRAY_EACH(client, &rank_server->clients)
		drop_fd(&client->fd);
	drop_fd(&rank_server->listener);
	array_free(&rank_server->clients);
	array_free(&rank_server->watched);
	map_free(&rank_server->ranks);
	map_free(&rank_server->roots);
	free(rank_server);
}

bool rank_server_has_root(struct rank_server *rank_server, int32_t pid)
{
	pthread_mutex_lock(&rank_server->mutex);
	bool is_root = map_get(&rank_server->roots, (uint64_t)pid);
	pthread_mutex_unlock(&rank_server->mutex);
	return is_root;
}

/// Anybody can reach the listener, and the greeting holds the token.
static void accept_clients(struct rank_server *rank_server)
{
	enum {
		MAX_AT_ONCE = 256
	};
	const struct endpoint *endpoint = rank_server->endpoint;
	const struct job_options *job = rank_server->options->job;
	struct rank_greeting greeting = { getpid(), job->rank, job->rank_server->has_second_name };
	snprintf(greeting.address_text, sizeof greeting.address_text, "%s", endpoint->address_text);
	for (int i = 0; i < MAX_AT_ONCE; i++) {
		SCOPED(fd) int fd = accept4(rank_server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		struct ucred peer;
		socklen_t size = sizeof peer;
		if (fd < 0)
			return;
		// gVisor answers with our own credentials, whoever has connected.
		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid != getpid() &&
		    peer.uid == endpoint->address.uid && message_send(fd, &greeting, sizeof greeting, -1))
			array_add(&rank_server->clients, { take_fd(&fd), CLIENT_GREETED, peer.pid });
	}
}

static bool read_join(struct rank_server *rank_server, struct client *client)
{
	struct rank_join join;
	if (recv(client->fd, &join, sizeof join, MSG_DONTWAIT) != sizeof join || join.pid <= 0 ||
	    join.rank < 0 || join.preload_status >= PRELOAD_STATUS_COUNT)
		return false;
	join.path[sizeof join.path - 1] = '\0';
	struct process_tree *tree = rank_server->tree;
	struct live_process *root = process_tree_process(tree, join.pid);
	process_tree_expect_exec(tree, root, join.preload_status, join.path);
	stored_process(tree, root)->rank = join.rank;
	stored_process(tree, root)->parent_pid = client->owner_pid;
	enter_rank(rank_server, client, join.pid, join.rank);
	return message_send(client->fd, "", 1, -1);
}

static bool read_exit(struct rank_server *rank_server, struct client *client)
{
	struct owner_message message;
	if (recv(client->fd, &message, sizeof message, MSG_DONTWAIT) != sizeof message)
		return false;
	client->state = CLIENT_FINISHED;
	rank_server->has_run_any |= !message.discard;
	if (rank_server->exit <= 0)
		rank_server->exit = message.exit;
	struct process_tree *tree = rank_server->tree;
	uint32_t row = map_get(&tree->row_by_pid, (uint64_t)client->root_pid);
	if (tree->accounts->profile->processes.items[row].pid == client->root_pid)
		tree->accounts->profile->processes.items[row].exit = message.exit;
	return true;
}

static void read_client(struct rank_server *rank_server, struct client *client)
{
	bool stays = client->state == CLIENT_GREETED   ? read_join(rank_server, client)
		     : client->state == CLIENT_RUNNING ? read_exit(rank_server, client)
						       : false;
	if (stays)
		return;
	if (client->state == CLIENT_RUNNING)
		rank_server->last_loss_ns = clock_now_ns();
	close_client(client);
}

static void poll_clients(struct rank_server *rank_server)
{
	size_t client_count = rank_server->clients.count;
	rank_server->watched.count = 0;
	ARRAY_EACH(client, &rank_server->clients)
		array_add(&rank_server->watched, { client->fd, POLLIN });
	array_add(&rank_server->watched, { rank_server->listener, POLLIN });
	if (poll(rank_server->watched.items, rank_server->watched.count, 0) <= 0)
		return;
	for (size_t i = 0; i < client_count; i++)
		if (rank_server->watched.items[i].revents)
			read_client(rank_server, &rank_server->clients.items[i]);
	if (rank_server->watched.items[client_count].revents)
		accept_clients(rank_server);
}

static void send_result(struct client *client, const struct rank_result *result)
{
	message_send(client->fd, result, sizeof *result, -1);
	close_client(client);
}

/// Sends the clients that have finished their results, as long as another client remains.
static void release_finished(struct rank_server *rank_server)
{
	static const struct rank_result not_last;
	size_t taken_count = 0, kept_count = 0;
	ARRAY_EACH(client, &rank_server->clients)
		taken_count += client->state != CLIENT_CLOSED;
	ARRAY_EACH(client, &rank_server->clients) {
		if (client->state == CLIENT_FINISHED && taken_count > 1) {
			send_result(client, &not_last);
			taken_count--;
		}
		if (client->state != CLIENT_CLOSED)
			rank_server->clients.items[kept_count++] = *client;
	}
	rank_server->clients.count = kept_count;
}

static bool lacks_ranks(const struct rank_server *rank_server)
{
	return rank_server->ranks.count < rank_server->options->job->rank_server->expected_count;
}

static bool is_recent(uint64_t then_ns)
{
	return then_ns && clock_now_ns() < then_ns + RANK_TIMEOUT_S * NS_PER_S;
}

/// For a rank that is due, or for the processes of one that was killed, which are most likely dying too.
static bool is_worth_waiting(const struct rank_server *rank_server)
{
	return (lacks_ranks(rank_server) && is_recent(rank_server->last_arrival_ns)) ||
	       (is_recent(rank_server->last_loss_ns) && process_tree_is_alive(rank_server->tree));
}

void rank_server_poll(struct rank_server *rank_server, struct owner *owner)
{
	poll_clients(rank_server);
	release_finished(rank_server);
	owner->message.discard = !rank_server->has_run_any && !rank_server->last_loss_ns;
	if (!rank_server->clients.count)
		owner->state = OWNER_NONE;
	else if (rank_server->clients.items->state == CLIENT_FINISHED && !is_worth_waiting(rank_server))
		owner->state = OWNER_DONE;
	else
		owner->state = OWNER_WAITING;
}

void rank_server_close(struct rank_server *rank_server)
{
	close(take_fd(&rank_server->listener));
}

void rank_server_finish(const struct rank_server *rank_server)
{
	const struct job_options *job = rank_server->options->job;
	struct profile *profile = rank_server->tree->accounts->profile;
	profile->run.exit =
		!rank_server->exit && rank_server->last_loss_ns ? EXIT_UNKNOWN : rank_server->exit;
	if (lacks_ranks(rank_server) && job->rank_server->expects_all)
		profile_note(
			profile, "missing_ranks", 0,
			"This profile has %zu of the %u ranks on %s. The others ran without heaptally, or "
			"have their own because they came late, with other options or in another container.",
			rank_server->ranks.count, job->rank_server->expected_count, job->node);
}

void rank_server_release_all(struct rank_server *rank_server, const struct error *err)
{
	const struct collector_options *options = rank_server->options;
	struct rank_result result = { true, rank_server->lowest_rank, (uint32_t)rank_server->ranks.count };
	snprintf(result.directory, sizeof result.directory, "%s",
		 options->directory ? options->directory : "");
	snprintf(result.output_path, sizeof result.output_path, "%s", options->output_path);
	snprintf(result.failure, sizeof result.failure, "%s", err ? error_text(err) : "");
	drop_fd(&options->job->rank_server->name_lock);
	// There are several only if the recording was cut short. They read it when their programs end.
	ARRAY_EACH(client, &rank_server->clients) {
		if (client->state == CLIENT_GREETED)
			continue;
		send_result(client, &result);
		result.is_last = false;
	}
}
