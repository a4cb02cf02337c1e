/// The socket addresses and the first exchange by which a process reaches its collector.
#include "wire/handshake.h"

#include "wire/patch.h"

#include <string.h>

bool address_parse(const char *text, struct address *out)
{
	*out = (struct address){ 0 };
	const size_t length = sizeof out->token + sizeof out->proof;
	if (strnlen(text, length) < length || text[length] != ':')
		return false;
	memcpy(out->token, text, SECRET_LENGTH);
	memcpy(out->proof, text + SECRET_LENGTH, SECRET_LENGTH);
	for (text += length + 1; *text >= '0' && *text <= '9'; text++)
		out->uid = out->uid * 10 + (uint32_t)(*text - '0');
	if (*text++ != ':' || strlen(text) >= sizeof out->path)
		return false;
	memcpy(out->path, text, strlen(text));
	return true;
}

socklen_t address_socket_name(const struct address *address, bool abstract, struct sockaddr_un *out)
{
	size_t length = strlen(address->path);
	*out = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(out->sun_path + abstract, address->path, length);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static bool connect_to(int fd, const struct address *address, bool abstract)
{
	struct sockaddr_un name;
	socklen_t size = address_socket_name(address, abstract, &name);
	long result;
	while ((result = SYSTEM(connect, fd, &name, size)) == -EINTR)
		continue;
	return result == 0;
}

static bool may_be_collector(uid_t peer, const struct address *address)
{
	enum {
		UNMAPPED_UID = 65534
	};
	// In a new user namespace, the collector's user has our own number or none.
	return peer == address->uid || peer == (uid_t)SYSTEM(geteuid) || peer == UNMAPPED_UID;
}

static int receive_welcome(int fd, struct welcome *welcome)
{
	struct {
		struct cmsghdr header;
		int fd;
	} rights = { .fd = -1 };
	struct iovec body = { welcome, sizeof *welcome };
	struct msghdr message = { .msg_iov = &body,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	while (SYSTEM(recvmsg, fd, &message, MSG_CMSG_CLOEXEC) == -EINTR)
		continue;
	return rights.header.cmsg_type == SCM_RIGHTS ? rights.fd : -1;
}

/// Sends the descriptor `file` along, unless it is -1.
static long send_with(int fd, const void *bytes, size_t size, int file)
{
	struct {
		struct cmsghdr header;
		int fd;
	} rights = { { .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS },
		     file };
	struct iovec body = { (void *)bytes, size };
	struct msghdr message = { .msg_iov = &body,
				  .msg_iovlen = 1,
				  .msg_control = file < 0 ? NULL : &rights,
				  .msg_controllen = file < 0 ? 0 : CMSG_LEN(sizeof(int)) };
	return SYSTEM(sendmsg, fd, &message, MSG_NOSIGNAL);
}

/// gVisor tells each end of a socket its own credentials. There the collector needs ours with the message.
static bool send_hello(int fd, const struct hello *hello, int file, bool with_credentials)
{
	if (with_credentials)
		SYSTEM(setsockopt, fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
	long sent = send_with(fd, hello, sizeof *hello, file);
	if (with_credentials) // Or the answer would have them in place of its descriptor.
		SYSTEM(setsockopt, fd, SOL_SOCKET, SO_PASSCRED, &(int){ 0 }, sizeof(int));
	return sent == sizeof *hello;
}

/// Returns the connection, or -1.
static int say_hello(const struct address *address, uint32_t version, int file)
{
	int fd = (int)SYSTEM(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	struct timeval limit = { .tv_sec = HANDSHAKE_LIMIT_S };
	SYSTEM(setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
	SYSTEM(setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);

	struct hello hello = { .version = version };
	memcpy(hello.token, address->token, SECRET_LENGTH);
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof peer;
	if (connect_to(fd, address, true) || connect_to(fd, address, false))
		SYSTEM(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	if (peer.uid != (uid_t)-1 && may_be_collector(peer.uid, address) &&
	    send_hello(fd, &hello, file, peer.pid == SYSTEM(getpid)))
		return fd;
	SYSTEM(close, fd);
	return -1;
}

int handshake(const struct address *address, struct welcome *welcome)
{
	*welcome = (struct welcome){ 0 };
	int fd = say_hello(address, WIRE_VERSION, -1);
	if (fd < 0)
		return -1;
	int shared = receive_welcome(fd, welcome);
	SYSTEM(close, fd);
	if (shared < 0 || secrets_agree(welcome->proof, address->proof))
		return shared;
	SYSTEM(close, shared);
	welcome->pid = 0;
	return -1;
}

bool handshake_for_patches(const struct address *address, int file, const struct patch_request *request,
			   struct patch_answer *answer)
{
	int fd = say_hello(address, PATCH_HELLO_VERSION, -1);
	if (fd < 0)
		return false;
	long got = send_with(fd, request, sizeof *request, file);
	while (got > 0 && (got = SYSTEM(recvfrom, fd, answer, sizeof *answer)) == -EINTR)
		got = 1;
	SYSTEM(close, fd);
	return got > 0 && (size_t)got == sizeof answer->count + answer->count * sizeof(struct patch);
}

void handshake_share_memory_fd(const struct address *address, int memory)
{
	int fd = say_hello(address, WIRE_VERSION, memory);
	if (fd < 0)
		return;
	char none;
	while (SYSTEM(recvfrom, fd, &none, sizeof none) == -EINTR)
		continue;
	SYSTEM(close, fd);
}
