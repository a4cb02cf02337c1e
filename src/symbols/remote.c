#include "symbols/remote.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

#define LIBRARY "libdebuginfod.so.1"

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
	uint64_t limit_ns, spent_ns, started_ns;
	void (*waiting)(void *context);
	void *context;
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
	if (remote && remote->client)
		remote->library.end(remote->client);
	free(remote);
}

static int should_give_up(struct debuginfod_client *client, long done, long total)
{
	(void)client, (void)done, (void)total;
	fetching->waiting(fetching->context);
	return fetching->spent_ns + (clock_now_ns() - fetching->started_ns) >= fetching->limit_ns;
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

struct error *remote_fetch(struct remote *remote, const char *build_id, char **path)
{
	if (remote->spent_ns >= remote->limit_ns)
		return out_of_time(remote);
	if (!remote->client)
		TRY(start_client(remote));

	fetching = remote;
	remote->started_ns = clock_now_ns();
	// A size of 0 says that the id is in hexadecimal.
	int fd = remote->library.find_debuginfo(remote->client, (const unsigned char *)build_id, 0, path);
	remote->spent_ns += clock_now_ns() - remote->started_ns;
	if (fd >= 0) {
		close(fd);
		return NULL;
	}
	if (remote->spent_ns >= remote->limit_ns)
		return out_of_time(remote);
	return fd == -ENOENT ? error_new("no server has it") : error_from_errno(-fd, "cannot download it");
}
