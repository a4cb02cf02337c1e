// Threads wait in each kind of system call, or move much data, while the first one takes snapshots. Each
// holds a block in a register. It prints every call that failed, was short, or ended early or late.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <heaptally.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	TIMEOUT_MS = 900,
	/// The first snapshot comes this late, so a timeout that starts over only once is late too.
	FIRST_STOP_MS = 600,
	SLACK_MS = 450,
	DATA_BYTES = 1 << 20,
};

// clang-format off
#define WAITS(X) \
	X(poll, poll(NULL, 0, TIMEOUT_MS) == 0) \
	X(ppoll, ppoll(NULL, 0, &timeout, NULL) == 0) \
	X(select, select(0, NULL, NULL, NULL, &interval) == 0) \
	X(pselect, pselect(0, NULL, NULL, NULL, &timeout, NULL) == 0) \
	X(usleep, usleep(TIMEOUT_MS * 1000) == 0) \
	X(futex, syscall(SYS_futex, &(int){ 0 }, FUTEX_WAIT, 0, &timeout) < 0 && errno == ETIMEDOUT) \
	X(epoll_wait, epoll_wait(poller, &event, 1, TIMEOUT_MS) == 0) \
	X(epoll_pwait, epoll_pwait(poller, &event, 1, TIMEOUT_MS, &all) == 0) \
	X(all_blocked, !syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8) && !epoll_wait(poller, &event, 1, TIMEOUT_MS)) \
	X(sigtimedwait, sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN) \
	X(semtimedop, semtimedop(semaphore, &(struct sembuf){ .sem_op = -1 }, 1, &timeout) < 0 && errno == EAGAIN) \
	X(recv, recv(pair[0], &event, 1, 0) < 0 && errno == EAGAIN) \
	X(read, read(pair[0], &event, 1) < 0 && errno == EAGAIN) \
	X(accept, accept(listener, NULL, NULL) < 0 && errno == EAGAIN) \
	X(send, send(pair[0], data, 1000, 0) < 0 && errno == EAGAIN)
// clang-format on

static unsigned char data[DATA_BYTES];
static atomic_int running;
static atomic_bool is_over;
static int semaphore, data_file;

static long now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *wait_once(void *name)
{
	const struct timespec timeout = { .tv_nsec = TIMEOUT_MS * 1000000L };
	struct timeval interval = { .tv_usec = TIMEOUT_MS * 1000L };
	struct epoll_event event;
	sigset_t all, none;
	memset(&all, 0xff, sizeof all);
	sigemptyset(&none);
	int poller = epoll_create1(0), listener = socket(AF_UNIX, SOCK_STREAM, 0), pair[2];
	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	if (bind(listener, &(struct sockaddr){ AF_UNIX }, sizeof(sa_family_t)) < 0 || listen(listener, 1) < 0)
		abort();
	setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &interval, sizeof interval);
	setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &interval, sizeof interval);
	setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &interval, sizeof interval);
	while (send(pair[0], data, 1000, MSG_DONTWAIT) > 0)
		continue;

	void *block = malloc(100);
	long started_ms = now_ms();
	bool timed_out = false;
#define X(call, test) \
	if (strcmp(name, #call) == 0) \
		timed_out = test;
	WAITS(X)
#undef X
	long took_ms = now_ms() - started_ms;
	// The kernel counts a socket's timeout in ticks of up to 10 ms.
	if (!timed_out || took_ms < TIMEOUT_MS - 10 || took_ms > TIMEOUT_MS + SLACK_MS)
		printf("%s: %s after %ld ms\n", (char *)name, timed_out ? "timeout" : strerror(errno),
		       took_ms);
	free(block);
	running--;
	return NULL;
}

struct stream {
	const char *name;
	int ends[2];
};

static long send_data(const struct stream *stream)
{
	const int fd = stream->ends[1];
	struct iovec pieces[] = { { data, 100 },
				  { data + 100, 500000 },
				  { data + 500100, DATA_BYTES - 500100 } };
	if (strcmp(stream->name, "writev") == 0)
		return writev(fd, pieces, 3);
	if (strcmp(stream->name, "sendmsg") == 0)
		return sendmsg(fd, &(struct msghdr){ .msg_iov = pieces, .msg_iovlen = 3 }, 0);
	if (strcmp(stream->name, "sendfile") == 0)
		return sendfile(fd, data_file, &(off_t){ 0 }, DATA_BYTES);
	return write(fd, data, DATA_BYTES);
}

static void *produce(void *argument)
{
	const struct stream *stream = argument;
	for (long sent; !is_over;)
		if ((sent = send_data(stream)) != DATA_BYTES)
			printf("%s: sent %ld bytes\n", stream->name, sent);
	close(stream->ends[1]);
	return NULL;
}

static void *consume(void *argument)
{
	const struct stream *stream = argument;
	unsigned char *copy = malloc(DATA_BYTES);
	for (long got, at = 0;; at = (at + got) % DATA_BYTES, usleep(500)) {
		bool is_pipe = strcmp(stream->name, "pipe") == 0;
		got = is_pipe ? read(stream->ends[0], copy, DATA_BYTES - at)
			      : recv(stream->ends[0], copy, DATA_BYTES, MSG_WAITALL);
		if (!got)
			break;
		if (got < 0 || (!is_pipe && got != DATA_BYTES) || memcmp(copy, data + at, got) != 0)
			printf("%s: received %ld bytes, or wrong ones\n", stream->name, got);
	}
	free(copy);
	return NULL;
}

static void *fill(void *unused)
{
	static char noise[DATA_BYTES];
	for (int fd = open("/dev/urandom", O_RDONLY); !is_over; usleep(2000))
		if (read(fd, noise, DATA_BYTES) != DATA_BYTES ||
		    syscall(SYS_getrandom, noise, DATA_BYTES, 0) != DATA_BYTES)
			puts("random bytes are missing");
	return unused;
}

int main(void)
{
#define X(call, test) #call,
	static char *names[] = { WAITS(X) };
	static struct stream streams[] = {
		{ "pipe" }, { "write" }, { "writev" }, { "sendmsg" }, { "sendfile" }
	};
	pthread_t threads[32], *next = threads;
	alarm(30);
	for (size_t i = 0; i < DATA_BYTES; i++)
		data[i] = (unsigned char)(i % 251);
	data_file = memfd_create("data", 0);
	semaphore = semget(IPC_PRIVATE, 1, 0600);
	if (write(data_file, data, DATA_BYTES) != DATA_BYTES)
		abort();
	for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
		running++;
		pthread_create(next++, NULL, wait_once, names[i]);
	}
	usleep(FIRST_STOP_MS * 1000);
	for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
		if (i ? socketpair(AF_UNIX, SOCK_STREAM, 0, streams[i].ends) : pipe(streams[i].ends))
			abort();
		pthread_create(next++, NULL, produce, &streams[i]);
		pthread_create(next++, NULL, consume, &streams[i]);
	}
	pthread_create(next++, NULL, fill, NULL);
	for (int i = 0; running || i < 10; i++) {
		heaptally_snapshot("round");
		usleep(5000);
	}
	is_over = true;
	while (next > threads)
		pthread_join(*--next, NULL);
	semctl(semaphore, 0, IPC_RMID);
}
