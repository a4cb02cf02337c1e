/// A server under a light, paced load, whose own memory stays level. Each request gets a thread, a socket
/// and a file of a new name, and replaces blocks in a cache. Every fourth forks, and half of those children
/// run another program with new arguments. Usage: server SECONDS
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	REQUESTS_PER_S = 100,
	BLOCKS_PER_REQUEST = 100,
	SLOT_BITS = 15,
	SCRATCH_BYTES = 64 << 10,
	NS_PER_S = 1000 * 1000 * 1000,
};

static void *cache[1 << SLOT_BITS];

static void replace_blocks(uint64_t state)
{
	for (int i = 0; i < BLOCKS_PER_REQUEST; i++) {
		state = state * 6364136223846793005u + 1442695040888963407u;
		// Low slots are chosen far more often than high ones, so lifetimes differ widely.
		size_t slot = state >> (64 - SLOT_BITS) >> (state >> 20 & 7), size = 16 << (state >> 32 & 7);
		free(cache[slot]);
		cache[slot] = memset(malloc(size), 1, size);
	}
}

static void *serve(void *argument)
{
	int fd = *(int *)argument;
	uint64_t number;
	char name[32];
	if (read(fd, &number, sizeof number) != sizeof number)
		err(1, "read");
	snprintf(name, sizeof name, "request-%lu", number);
	pthread_setname_np(pthread_self(), name);
	FILE *file = fopen(name, "w");
	void *scratch = mmap(NULL, SCRATCH_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!file || scratch == MAP_FAILED)
		err(1, "%s", name);
	replace_blocks(number);
	munmap(scratch, SCRATCH_BYTES);
	fclose(file);
	unlink(name);
	close(fd);
	return NULL;
}

static void delegate(uint64_t number)
{
	pid_t child = fork();
	if (child == 0) {
		char word[32];
		snprintf(word, sizeof word, "job-%lu", number);
		replace_blocks(number);
		if (number % 8)
			execlp("true", "true", word, NULL);
		exit(0);
	}
	int status;
	if (child < 0 || waitpid(child, &status, 0) < 0 || status)
		err(1, "child");
}

static void request(uint64_t number)
{
	int ends[2];
	pthread_t thread;
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || write(ends[0], &number, sizeof number) < 0 ||
	    pthread_create(&thread, NULL, serve, &ends[1]))
		err(1, "request");
	pthread_join(thread, NULL);
	close(ends[0]);
	if (number % 4 == 0)
		delegate(number);
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: server SECONDS\n", stderr);
		return 2;
	}
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	time_t end_s = now.tv_sec + strtol(argv[1], NULL, 10);
	// A late request is not made up for, so the load never exceeds its rate.
	for (uint64_t number = 0; now.tv_sec < end_s; number++) {
		long due_ns = now.tv_nsec + NS_PER_S / REQUESTS_PER_S;
		struct timespec due = { now.tv_sec + due_ns / NS_PER_S, due_ns % NS_PER_S };
		request(number);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		clock_gettime(CLOCK_MONOTONIC, &now);
	}
	return 0;
}
