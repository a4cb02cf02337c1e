#include "collect/intake/venue.h"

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

static struct error *open_memory(struct venue *venue)
{
	// The file is sparse, but the limit on file sizes counts it in full.
	struct rlimit limit = { RLIM_INFINITY };
	getrlimit(RLIMIT_FSIZE, &limit);
	venue->ring_count = RING_COUNT;
	while (venue->ring_count > FIRST_SMALL_RING && ring_offset(venue->ring_count) > limit.rlim_cur)
		venue->ring_count--;
	if (venue->ring_count == FIRST_SMALL_RING)
		return error_new("the limit on file sizes (ulimit -f) is below the %zu MiB that the shared "
				 "memory needs",
				 (ring_offset(FIRST_SMALL_RING + 1) >> 20) + 1);

	// The name shows in /proc/PID/maps, which is how a process's collector can be found from outside.
	SCOPED(memory) char *name = string_format(MEMORY_NAME_PREFIX "%s", venue->address.path);
	venue->memory_fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (venue->memory_fd < 0 || ftruncate(venue->memory_fd, (off_t)ring_offset(venue->ring_count)) < 0 ||
	    fcntl(venue->memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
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

struct error *venue_open(struct venue **out)
{
	TRY(proc_check());
	SCOPED(venue) struct venue *venue = NEW(struct venue);
	venue->memory_fd = venue->listeners[0] = venue->listeners[1] = -1;
	uint64_t noise[3];
	if (getrandom(noise, sizeof noise, 0) != sizeof noise)
		return error_from_errno(errno, "cannot get random numbers");
	const char *scratch = getenv("TMPDIR");
	scratch = scratch && scratch[0] == '/' && strlen(scratch) < 64 ? scratch : "/tmp";
	snprintf(venue->address_text, sizeof venue->address_text,
		 "%016" PRIx64 "%016" PRIx64 ":%u:%s/heaptally-%016" PRIx64 SOCKET_NAME, noise[0], noise[1],
		 geteuid(), scratch, noise[2]);
	address_parse(venue->address_text, &venue->address);

	TRY(open_memory(venue));
	venue->listeners[0] = listen_at(&venue->address, true);
	if (venue->listeners[0] < 0)
		return error_from_errno(errno, "cannot open the collector's socket");
	venue->listeners[1] = listen_in_folder(&venue->address);
	*out = TAKE(venue);
	return NULL;
}

void venue_remove(const struct venue *venue)
{
	SCOPED(memory) char *folder = folder_of(&venue->address);
	if (unlink(venue->address.path) == 0)
		rmdir(folder);
}

void venue_close_sockets(struct venue *venue)
{
	drop_fd(&venue->listeners[0]);
	drop_fd(&venue->listeners[1]);
	venue->listeners[0] = venue->listeners[1] = -1;
}

void venue_close(struct venue *venue)
{
	venue_close_sockets(venue);
	drop_fd(&venue->memory_fd);
	venue->memory_fd = -1;
}

void venue_empty_rings(const struct venue *venue)
{
	fallocate(venue->memory_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)ring_offset(0),
		  (off_t)(ring_offset(venue->ring_count) - ring_offset(0)));
}

void venue_free(struct venue *venue)
{
	if (venue)
		venue_close(venue);
	free(venue);
}
