#include "base/message.h"

#include <errno.h>
#include <sys/socket.h>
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
