// Moves data in one call, which waits half a second for its peer, and fails if that returns short.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	BYTES = 4 << 20
};

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void be_peer(int fd, int sends, char *data)
{
	size_t left = BYTES - (sends && write(fd, data, 1) == 1);
	usleep(20000);
	puts("0");
	fflush(stdout);
	usleep(500000);
	for (ssize_t moved; left && (moved = sends ? write(fd, data, left) : read(fd, data, left)) > 0;)
		left -= (size_t)moved;
	_exit(0);
}

int main(int count, char **arguments)
{
	const char *call = arguments[count - 1];
	int writes = strcmp(call, "write") == 0, receives = strcmp(call, "recv") == 0, ends[2];
	char *data = calloc(BYTES, 1);
	if (writes ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return 2;
	if (!fork()) {
		close(ends[1]);
		be_peer(ends[0], receives, data);
	}
	pthread_t thread;
	if (writes && pthread_create(&thread, NULL, idle, NULL))
		return 2;
	ssize_t moved = writes     ? write(ends[1], data, BYTES)
			: receives ? recv(ends[1], data, BYTES, MSG_WAITALL)
				   : send(ends[1], data, BYTES, 0);
	while (getchar() != EOF)
		continue;
	return moved != BYTES;
}
