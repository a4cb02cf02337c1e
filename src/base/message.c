/// Sends and receives messages, with a file descriptor, on a local socket.
#include "base/message.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct rights {
	struct cmsghdr header;
	int fd;
};

bool message_send(int socket, const void *bytes, size_t size, int carried_fd)
{
	struct rights rights = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS }, carried_fd };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = carried_fd < 0 ? 0 : rights.header.cmsg_len };
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

ssize_t message_receive(int socket, void *bytes, size_t size, int *carried_fd)
{
	struct rights rights = { .fd = -1 };
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
	*carried_fd = got >= 0 && rights.header.cmsg_type == SCM_RIGHTS ? rights.fd : -1;
	return got;
}

static bool pass_credentials(int socket, int is_on)
{
	return setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &is_on, sizeof is_on) == 0;
}

bool message_send_with_credentials(int socket, const void *bytes, size_t size)
{
	return pass_credentials(socket, true) && message_send(socket, bytes, size, -1) &&
	       pass_credentials(socket, false);
}

bool message_find_sender(int socket, struct ucred *out)
{
	socklen_t size = sizeof *out;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, out, &size) < 0)
		return false;
	if (out->pid != getpid())
		return true;

	// gVisor has answered with our own credentials. A message has the true ones, if its sender has set
	// SO_PASSCRED, and otherwise a process id of 0.
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *out)] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof control };
	if (!pass_credentials(socket, true) || TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_PEEK)) < 0 ||
	    !pass_credentials(socket, false))
		return false;
	const struct cmsghdr *header = (const struct cmsghdr *)control;
	memcpy(out, CMSG_DATA(header), sizeof *out);
	errno = EPERM;
	return header->cmsg_type == SCM_CREDENTIALS && out->pid;
}
