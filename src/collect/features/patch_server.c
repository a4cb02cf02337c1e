/// Answers agents that ask which functions of a file to patch, on a thread of its own. Each file is examined
/// once.
#include "base/memory.h"
#include "base/message.h"
#include "collect/core/state.h"
#include "patch/patch_set.h"
#include "wire/trackers.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>

enum {
	REQUEST_LIMIT_MS = 1000,
	MAX_CACHED = 4096,
	MAX_NOTES = 40,
};

struct cache_key {
	uint64_t device, inode, size;
	struct timespec modified;
	struct patch_request request;
};

struct cached_plan {
	struct cache_key key;
	struct patch_set set;
};

struct patch_server {
	struct collector *collector;
	struct worker *worker, *search_worker; ///< Only the main thread posts to the second.
	atomic_size_t note_count;
	pthread_mutex_t mutex; ///< For the marks in `wraps`.
	struct wraps wraps;
	ARRAY(struct cached_plan) cache; ///< Belongs to the first worker.
};

struct client {
	struct patch_server *server;
	int connection;
};

struct pending_note {
	struct collector *collector;
	char *text;
};

static void add_note(void *argument)
{
	SCOPED(memory) struct pending_note *note = argument;
	profile_note(note->collector->profile, "unpatched", 0, "%s", note->text);
	free(note->text);
}

static void post_notes(struct patch_server *server, const struct patch_set *set)
{
	ARRAY_EACH(sentence, &set->unseen)
		if (server->note_count++ < MAX_NOTES)
			collector_post(server->collector, add_note,
				       memory_copy(&(struct pending_note){ server->collector,
									   string_copy(*sentence) },
						   sizeof(struct pending_note)));
}

/// For allocators without symbols. It owns the file.
struct search {
	struct patch_server *server;
	int file;
	struct binary *binary;
	char *name;
	unsigned suspects;
};

static void run_search(void *argument)
{
	SCOPED(memory) struct search *search = argument;
	SCOPED(patch_set)
	struct patch_set set = patch_set_find_nameless(search->binary, search->name, search->suspects);
	post_notes(search->server, &set);
	binary_free(search->binary);
	close(search->file);
	free(search->name);
}

static void start_search(void *argument)
{
	const struct search *search = argument;
	if (search->server->search_worker)
		worker_post(search->server->search_worker, run_search, argument);
	else // The collector is being freed.
		run_search(argument);
}

/// It may take over `*file`.
static struct patch_set examine(struct patch_server *server, int *file, const struct patch_request *request)
{
	SCOPED(binary) struct binary *binary = binary_new(*file);
	if (!binary)
		return (struct patch_set){ 0 };
	char path[PATH_MAX] = "";
	SCOPED(memory) char *link = string_format("/proc/self/fd/%d", *file);
	const char *name = readlink(link, path, sizeof path - 1) > 0 ? basename(path) : "a file";

	pthread_mutex_lock(&server->mutex);
	struct patch_set set = request->address ? patch_set_for_function(binary, name, request->address)
						: patch_set_for_allocators(binary, name, request->wants_known,
									   &server->wraps);
	pthread_mutex_unlock(&server->mutex);
	post_notes(server, &set);
	if (set.nameless_suspects) {
		struct search search = { server, take_fd(file), TAKE(binary), string_copy(name),
					 set.nameless_suspects };
		collector_post(server->collector, start_search, memory_copy(&search, sizeof search));
	}
	return set;
}

static void forget_all(struct patch_server *server)
{
	ARRAY_EACH(known, &server->cache)
		drop_patch_set(&known->set);
	array_free(&server->cache);
}

static const struct patch_set *patch_set_of(struct patch_server *server, int *file,
					    const struct cache_key *key)
{
	ARRAY_EACH(known, &server->cache)
		if (memcmp(&known->key, key, sizeof *key) == 0)
			return &known->set;
	if (server->cache.count == MAX_CACHED)
		forget_all(server);
	size_t index = array_add(&server->cache, { *key, examine(server, file, &key->request) });
	return &server->cache.items[index].set;
}

static void answer(void *argument)
{
	SCOPED(memory) struct client *client = argument;
	SCOPED(fd) int connection = client->connection;
	struct patch_request request = { 0 };
	SCOPED(fd) int file = -1;
	if (poll(&(struct pollfd){ connection, POLLIN }, 1, REQUEST_LIMIT_MS) > 0)
		message_receive(connection, &request, sizeof request, &file);
	struct stat status;
	if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
		return;
	const struct patch_set *set =
		patch_set_of(client->server, &file,
			     &(struct cache_key){ status.st_dev, status.st_ino, (uint64_t)status.st_size,
						  status.st_mtim, request });
	uint64_t count = set->patches.count;
	struct iovec parts[] = { { &count, sizeof count },
				 { set->patches.items, count * sizeof(struct patch) } };
	sendmsg(connection, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = LENGTH(parts) }, MSG_NOSIGNAL);
}

static struct error *start(void *state, struct collector *collector)
{
	struct patch_server *server = state;
	*server = (struct patch_server){ collector, worker_new(false), worker_new(true),
					 .mutex = PTHREAD_MUTEX_INITIALIZER };
	TRY(wraps_parse(&collector->options->recording.wraps, &server->wraps));
	ARRAY_EACH(wrap, &server->wraps)
		if (wrap->shape.action >= CALL_MAPS && !(collector->settings.trackers & TRACKER_BIT(mapping)))
			return error_new(
				"--wrap: %s counts as the resource mapping, so add --track memory,mapping",
				wrap->symbol);

	return NULL;
}

static bool serve(void *state, struct connection *connection)
{
	struct patch_server *server = state;
	if (connection->agent_version != PATCH_HELLO_VERSION)
		return false;
	worker_post(server->worker, answer,
		    memory_copy(&(struct client){ server, take_fd(&connection->fd) }, sizeof(struct client)));
	return true;
}

/// For one that comes from a prefix: whether any with that prefix was found.
static bool was_found(const struct wraps *wraps, const struct wrap *wrap)
{
	ARRAY_EACH(other, wraps)
		if (other->found && wrap->prefix_bytes && other->prefix_bytes == wrap->prefix_bytes &&
		    strncmp(other->symbol, wrap->symbol, wrap->prefix_bytes) == 0)
			return true;
	return wrap->found;
}

static void note_missing_wraps(struct patch_server *server)
{
	pthread_mutex_lock(&server->mutex);
	ARRAY_EACH(wrap, &server->wraps) {
		if (was_found(&server->wraps, wrap))
			continue;
		profile_note(server->collector->profile, "not_wrapped", 0,
			     "%s%s was not wrapped: no program or library had a function of that name.",
			     wrap->symbol, wrap->prefix_bytes ? ", like all with its prefix," : "");
		wrap->found = true;
	}
	pthread_mutex_unlock(&server->mutex);
}

static void finish(void *state)
{
	struct patch_server *server = state;
	worker_wait(server->search_worker);
	note_missing_wraps(server);
}

static void free_server(void *state)
{
	struct patch_server *server = state;
	worker_free(server->worker);
	worker_free(TAKE(server->search_worker));
	forget_all(server);
	drop_wraps(&server->wraps);
}

const struct feature patch_server_feature = {
	.state_bytes = sizeof(struct patch_server),
	.start = start,
	.connection = serve,
	.finish = finish,
	.free = free_server,
};
