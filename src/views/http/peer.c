/// Asks the kernel which user owns the other end of a loopback TCP connection.
#include "views/http/peer.h"

#include "base/scope.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

bool peer_is_another_user(int connection)
{
	struct sockaddr_in ours = { 0 }, theirs = { 0 };
	if (getsockname(connection, (struct sockaddr *)&ours, &(socklen_t){ sizeof ours }) < 0 ||
	    getpeername(connection, (struct sockaddr *)&theirs, &(socklen_t){ sizeof theirs }) < 0)
		return true;
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} question = {
		{ sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
		{ AF_INET, IPPROTO_TCP, .idiag_states = ~0U,
		  .id = { theirs.sin_port,
			  ours.sin_port,
			  { theirs.sin_addr.s_addr },
			  { ours.sin_addr.s_addr },
			  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
	};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} answer;
	SCOPED(fd) int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	return fd >= 0 && send(fd, &question, sizeof question, 0) == sizeof question &&
	       recv(fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
	       answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.idiag_uid &&
	       answer.body.idiag_uid != geteuid();
}
