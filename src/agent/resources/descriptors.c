/// Describes a file descriptor by its path, socket address and flags.
#include "agent/resources/descriptors.h"

#include "agent/resources/resource.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

union socket_address {
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
	struct sockaddr_storage any;
};

bool descriptors_are_own(void)
{
	thread_leave(thread_enter()); // This may be the first hook of a new process.
	return !agent_in_vfork_child();
}

char *descriptor_path(int fd, char path[DESCRIPTOR_PATH_BYTES])
{
	char link[48];
	text_put_number(stpcpy(link, "/proc/thread-self/fd/"), (uint64_t)fd, 10);
	long length = SYSTEM(readlinkat, AT_FDCWD, link, path, DESCRIPTOR_PATH_BYTES - 4);
	return stpcpy(path + (length > 0 ? length : 0), length == DESCRIPTOR_PATH_BYTES - 4 ? "..." : "");
}

int descriptor_pid(int pidfd)
{
	char path[48], text[256] = { 0 };
	text_put_number(stpcpy(path, "/proc/thread-self/fdinfo/"), (uint64_t)pidfd, 10);
	long file = SYSTEM(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	SYSTEM(read, file, text, sizeof text - 1);
	SYSTEM(close, file);
	const char *field = strstr(text, "\nPid:\t");
	int pid = field ? text_read_number(field + strlen("\nPid:\t")) : 0;
	return pid ? pid : -1;
}

static char *put_v6(char *at, const struct in6_addr *address)
{
	const uint8_t *bytes = address->s6_addr;
	size_t gap = 0, gap_end;
	while (gap < 16 && (bytes[gap] || bytes[gap + 1]))
		gap += 2;
	for (gap_end = gap; gap_end < 16 && !bytes[gap_end] && !bytes[gap_end + 1];)
		gap_end += 2;
	for (size_t i = 0; i < 16; i += 2) {
		if (i == gap)
			at = stpcpy(at, "::");
		else if (i < gap || i >= gap_end)
			at = stpcpy(at, i && i != gap_end ? ":" : "");
		if (i < gap || i >= gap_end)
			at = text_put_number(at, (uint64_t)bytes[i] << 8 | bytes[i + 1], 16);
	}
	return at;
}

/// Puts nothing for a socket that has no address.
static char *put_address(char *at, const char *lead, const union socket_address *address)
{
	sa_family_t family = address->any.ss_family;
	const char *path = address->local.sun_path;
	if (family == AF_UNIX && (path[0] || path[1]))
		return stpcpy(stpcpy(stpcpy(at, lead), path[0] ? "" : "@"), path + !path[0]);
	if ((family != AF_INET && family != AF_INET6) || !address->v4.sin_port)
		return at;
	at = stpcpy(at, lead);
	if (family == AF_INET6)
		at = stpcpy(put_v6(stpcpy(at, "["), &address->v6.sin6_addr), "]:");
	for (size_t i = 0; family == AF_INET && i < 4; i++)
		at = stpcpy(text_put_number(at, ((const uint8_t *)&address->v4.sin_addr)[i], 10),
			    i < 3 ? "." : ":");
	return text_put_number(at, __builtin_bswap16(address->v4.sin_port), 10);
}

/// NULL if it is no socket.
static char *put_socket(char *at, int fd)
{
	union socket_address own = { .any = { 0 } }, peer = { .any = { 0 } };
	int protocol = 0;
	if (SYSTEM(getsockname, fd, &own, (socklen_t[]){ sizeof own - 1 }) < 0)
		return NULL;
	SYSTEM(getpeername, fd, &peer, (socklen_t[]){ sizeof peer - 1 });
	SYSTEM(getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol, (socklen_t[]){ sizeof protocol });
	sa_family_t family = own.any.ss_family;
	bool is_ip = family == AF_INET || family == AF_INET6;
	at = stpcpy(at, family == AF_UNIX                  ? "Unix socket"
			: family == AF_NETLINK             ? "netlink socket"
			: is_ip && protocol == IPPROTO_TCP ? "TCP socket"
			: is_ip && protocol == IPPROTO_UDP ? "UDP socket"
							   : "socket");
	return put_address(put_address(at, " ", &own), " to ", &peer);
}

void descriptor_describe(int fd, const char *fallback, char text[DESCRIPTOR_TEXT_BYTES])
{
	static const char *const modes[] = { " (read", " (write", " (read, write", " (no access" };
	char *at = put_socket(text, fd);
	long flags = at ? -1 : SYSTEM(fcntl, fd, F_GETFL);
	at = at ? at : descriptor_path(fd, text);
	if (at == text && fallback)
		at = mempcpy(text, fallback, strnlen(fallback, DESCRIPTOR_PATH_BYTES));
	*at = '\0';
	if (flags < 0)
		return;
	at = stpcpy(at, flags & O_PATH ? " (path only" : modes[flags & O_ACCMODE]);
	at = stpcpy(at, flags & O_APPEND ? ", append" : "");
	at = stpcpy(at, flags & O_NONBLOCK ? ", non-blocking" : "");
	stpcpy(at, SYSTEM(fcntl, fd, F_GETFD) > 0 ? ", close on exec)" : ")");
}
