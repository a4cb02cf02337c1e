/// Creates the sockets and the shared memory through which agents reach a collector.
#include "collect/intake/endpoint.h"

#include "base/memory.h"
#include "base/proc.h"
#include "wire/shared.h"
#include "wire/steering.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define SOCKET_NAME "/socket"

static struct error *open_memory(struct endpoint *endpoint)
{
	// The file is sparse, but the limit on file sizes counts it in full.
	struct rlimit limit = { RLIM_INFINITY };
	getrlimit(RLIMIT_FSIZE, &limit);
	endpoint->ring_count = RING_COUNT;
	while (endpoint->ring_count > FIRST_SMALL_RING && ring_offset(endpoint->ring_count) > limit.rlim_cur)
		endpoint->ring_count--;
	if (endpoint->ring_count == FIRST_SMALL_RING)
		return error_new("the limit on file sizes (ulimit -f) is below the %zu MiB that the shared "
				 "memory needs",
				 (ring_offset(FIRST_SMALL_RING + 1) >> 20) + 1);

	// The name shows in /proc/PID/maps, which is how a process's collector can be found from outside.
	SCOPED(memory) char *name = string_format(MEMORY_NAME_PREFIX "%s", endpoint->address.path);
	endpoint->memory_fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (endpoint->memory_fd < 0 ||
	    ftruncate(endpoint->memory_fd, (off_t)ring_offset(endpoint->ring_count)) < 0 ||
	    fcntl(endpoint->memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return error_from_errno(errno, "cannot create shared memory");
	return NULL;
}

static int listen_at(const struct address *address, bool abstract)
{
	struct sockaddr_un name;
	socklen_t size = address_socket_name(address, abstract, &name);
	SCOPED(fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&name, size) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

static char *folder_of(const struct address *address)
{
	return string_copy_n(address->path, strlen(address->path) - strlen(SOCKET_NAME));
}

/// Open to all users, for processes that change theirs. They must still show the token.
static int listen_in_folder(const struct address *address)
{
	SCOPED(memory) char *folder = folder_of(address);
	if (mkdir(folder, 0700) < 0)
		return -1;
	int fd = listen_at(address, false);
	if (fd < 0)
		rmdir(folder);
	else if (chmod(address->path, 0666) == 0)
		chmod(folder, 0711);
	return fd;
}

struct error *endpoint_open(struct endpoint **out)
{
	TRY(proc_check());
	SCOPED(endpoint) struct endpoint *endpoint = NEW(struct endpoint);
	endpoint->memory_fd = endpoint->listeners[0] = endpoint->listeners[1] = -1;
	uint64_t noise[3];
	if (getrandom(noise, sizeof noise, 0) != sizeof noise)
		return error_from_errno(errno, "cannot get random numbers");
	const char *scratch = getenv("TMPDIR");
	scratch = scratch && scratch[0] == '/' && strlen(scratch) < 64 ? scratch : "/tmp";
	snprintf(endpoint->address_text, sizeof endpoint->address_text,
		 "%016" PRIx64 "%016" PRIx64 ":%u:%s/heaptally-%016" PRIx64 SOCKET_NAME, noise[0], noise[1],
		 geteuid(), scratch, noise[2]);
	address_parse(endpoint->address_text, &endpoint->address);

	TRY(open_memory(endpoint));
	endpoint->listeners[0] = listen_at(&endpoint->address, true);
	if (endpoint->listeners[0] < 0)
		return error_from_errno(errno, "cannot open the collector's socket");
	endpoint->listeners[1] = listen_in_folder(&endpoint->address);
	*out = TAKE(endpoint);
	return NULL;
}

void endpoint_remove(const struct endpoint *endpoint)
{
	SCOPED(memory) char *folder = folder_of(&endpoint->address);
	if (unlink(endpoint->address.path) == 0)
		rmdir(folder);
}

void endpoint_close_sockets(struct endpoint *endpoint)
{
	drop_fd(&endpoint->listeners[0]);
	drop_fd(&endpoint->listeners[1]);
	endpoint->listeners[0] = endpoint->listeners[1] = -1;
}

void endpoint_close(struct endpoint *endpoint)
{
	endpoint_close_sockets(endpoint);
	drop_fd(&endpoint->memory_fd);
	endpoint->memory_fd = -1;
}

void endpoint_empty_rings(const struct endpoint *endpoint)
{
	fallocate(endpoint->memory_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)ring_offset(0),
		  (off_t)(ring_offset(endpoint->ring_count) - ring_offset(0)));
}

void endpoint_free(struct endpoint *endpoint)
{
	if (endpoint)
		endpoint_close(endpoint);
	free(endpoint);
}
