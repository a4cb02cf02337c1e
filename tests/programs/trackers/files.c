// Descriptors and streams, made and closed in many ways.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

int __open_2(const char *path, int flags); // NOLINT: what _FORTIFY_SOURCE calls.

NOINLINE static void paths(void)
{
	close(__open_2("/dev/null", O_RDONLY));
	close(openat(AT_FDCWD, "/dev/null", O_RDONLY));
	open("/no/such/file", O_RDONLY);
	open("kept.log", O_WRONLY | O_CREAT | O_APPEND, 0600);
}

NOINLINE static void newer_calls(void)
{
	unsigned long long how[3] = { O_RDONLY };
	printf("%d\n", syscall(SYS_openat2, AT_FDCWD, "/dev/zero", how, sizeof how) >= 0);
	printf("%d\n", syscall(SYS_pidfd_open, getpid(), 0) >= 0);
	memfd_create("scratch", 0);
	close(eventfd(0, 0));
	syscall(SYS_close, epoll_create1(0));
}

NOINLINE static void copies(void)
{
	int fd = fcntl(STDIN_FILENO, F_DUPFD, 200);
	dup2(STDOUT_FILENO, fd);
	dup2(fd, fd);
	dup3(fd, fd + 1, 0);
	close_range(fd, fd + 1, CLOSE_RANGE_CLOEXEC);
	closefrom(fd + 1);
}

NOINLINE static void receive(int socket, struct msghdr *message)
{
	recvmsg(socket, message, 0);
}

NOINLINE static void pass_descriptors(void)
{
	int ends[2];
	struct {
		struct cmsghdr header;
		int fds[2];
	} rights = { { CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS }, { 0, 1 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (char[]){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof rights };
	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	sendmsg(ends[0], &message, 0);
	receive(ends[1], &message);
	close(ends[0]);
	close(ends[1]);
}

NOINLINE static void serve(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	(void)!bind(fd, (struct sockaddr *)&address, sizeof address);
	getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof address });
	printf("%d\n", ntohs(address.sin_port));
}

NOINLINE static void streams(void)
{
	fclose(fdopen(open("/dev/null", O_RDONLY), "r"));
	pclose(popen("true", "r")); // NOLINT: it is what is tested.
	(void)!freopen("/dev/zero", "r", fopen("/dev/null", "r"));
}

NOINLINE static void folders(void)
{
	closedir(opendir("/"));
	(void)!opendir("/dev");
}

NOINLINE static void before_vfork(void)
{
	int fd = open("/dev/null", O_RDONLY);
	if (vfork() == 0) { // NOLINT: it is what is tested.
		close(fd); // NOLINT
		_exit(0);
	}
	wait(NULL);
}

// The tracker sees neither of these system calls.
NOINLINE static void behind_its_back(void)
{
	syscall(SYS_fcntl, STDIN_FILENO, F_DUPFD, 300);
	FILE *stream = fdopen(fcntl(STDIN_FILENO, F_DUPFD, 400), "r");
	int _IO_fclose(FILE *); // NOLINT: libc's other name for fclose.
	_IO_fclose(stream);
}

int main(void)
{
	paths();
	newer_calls();
	copies();
	pass_descriptors();
	serve();
	streams();
	folders();
	before_vfork();
	behind_its_back();
	return 0;
}
