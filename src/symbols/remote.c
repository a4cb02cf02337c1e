/// Downloads debug files from debuginfod servers.
#include "symbols/remote.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

#define LIBRARY "libdebuginfod.so.1"
#define POLL_NS (100 * NS_PER_MS)

struct debuginfod_client;

/// The library is loaded on first use: it brings curl and TLS, which take longer to load than a short
/// program takes to run.
struct client_library {
	struct debuginfod_client *(*begin)(void);
	void (*end)(struct debuginfod_client *);
	int (*find_debuginfo)(struct debuginfod_client *, const unsigned char *id, int id_size, char **path);
	void (*set_progressfn)(struct debuginfod_client *, int (*)(struct debuginfod_client *, long, long));
};

struct remote {
	struct client_library library;
	struct debuginfod_client *client;
	uint64_t limit_ns, spent_ns;
	void (*waiting)(void *context);
	void *context;
	/// The latest download, which runs on a thread of its own. `result` is negative for an errno.
	char *build_id, *path;
	int result;
	/// That thread was left running at the time limit, so this struct is never freed.
	_Atomic bool is_abandoned;
};

static _Thread_local struct remote *fetching;

struct remote *remote_new(uint64_t limit_ns, void (*waiting)(void *context), void *context)
{
	struct remote *remote = NEW(struct remote);
	*remote = (struct remote){ .limit_ns = limit_ns, .waiting = waiting, .context = context };
	return remote;
}

void remote_free(struct remote *remote)
{
	if (!remote || remote->is_abandoned)
		return;
	if (remote->client)
		remote->library.end(remote->client);
	free(remote->build_id);
	free(remote);
}

static int should_give_up(struct debuginfod_client *client, long done, long total)
{
	(void)client, (void)done, (void)total;
	return fetching->is_abandoned;
}

static struct error *start_client(struct remote *remote)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (!urls || !*urls)
		return error_new("DEBUGINFOD_URLS is not set");
	void *handle = dlopen(LIBRARY, RTLD_LAZY);
	if (!handle)
		return error_new("%s", dlerror());

	struct client_library *library = &remote->library;
#define BIND(name) (library->name = (__typeof__(library->name))dlsym(handle, "debuginfod_" #name))
	if (!BIND(begin) || !BIND(end) || !BIND(find_debuginfo) || !BIND(set_progressfn))
		return error_new(LIBRARY " lacks a function");
	remote->client = library->begin();
	if (!remote->client)
		return error_new(LIBRARY " could not start");
	library->set_progressfn(remote->client, should_give_up);
	return NULL;
}

static struct error *out_of_time(const struct remote *remote)
{
	return error_new("the time limit of %s is used up", format_duration(remote->limit_ns).text);
}

static void *download(void *argument)
{
	struct remote *remote = fetching = argument;
	// A size of 0 says that the id is in hexadecimal.
	remote->result = remote->library.find_debuginfo(remote->client, (unsigned char *)remote->build_id, 0,
							&remote->path);
	if (remote->result >= 0)
		close(remote->result);
	return NULL;
}

/// False if the time limit came first.
static bool wait_for_download(struct remote *remote, pthread_t thread)
{
	for (bool is_done = false; !is_done; remote->waiting(remote->context)) {
		if (remote->spent_ns >= remote->limit_ns)
			return false;
		uint64_t started_ns = clock_now_ns();
		struct timespec now;
		clock_gettime(CLOCK_REALTIME, &now);
		struct timespec until =
			clock_timespec((uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec + POLL_NS);
		is_done = pthread_timedjoin_np(thread, NULL, &until) == 0;
		remote->spent_ns += clock_now_ns() - started_ns;
	}
	return true;
}

struct error *remote_fetch(struct remote *remote, const char *build_id, char **path)
{
	if (remote->spent_ns >= remote->limit_ns)
		return out_of_time(remote);
	if (!remote->client)
		TRY(start_client(remote));

	// Newer versions of the library make no progress call until a server answers, so only a second thread
	// can keep to the limit.
	free(remote->build_id);
	remote->build_id = string_copy(build_id);
	pthread_t thread;
	int failure = pthread_create(&thread, NULL, download, remote);
	if (failure)
		return error_from_errno(failure, "cannot download it");
	if (!wait_for_download(remote, thread)) {
		remote->is_abandoned = true;
		pthread_detach(thread);
		return out_of_time(remote);
	}
	if (remote->result == -ENOENT)
		return error_new("no server has it");
	if (remote->result < 0)
		return error_from_errno(-remote->result, "cannot download it");
	*path = TAKE(remote->path);
	return NULL;
}
