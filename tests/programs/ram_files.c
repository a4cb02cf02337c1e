// Holds 40 MiB of RAM that is in no page table, in the way that the first argument names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <heaptally.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PART = 10 << 20,
	PARTS = 4,
	BYTES = PART * PARTS
};

static int fill(int fd)
{
	static char chunk[1 << 16];
	for (size_t done = 0; done < BYTES; done += sizeof chunk)
		if (write(fd, chunk, sizeof chunk) < 0)
			exit(1);
	return fd;
}

/// Short-lived workers each fill a part of one shared mapping.
__attribute__((noinline)) static void fill_shared_cache(void)
{
	char *cache = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < PARTS; i++) {
		if (fork() == 0) {
			memset(cache + i * PART, 1, PART);
			heaptally_snapshot("filled");
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	const char *way = argv[1], *path = argv[argc - 1];
	int segment = -1;
	if (strcmp(way, "anonymous") == 0) {
		fill_shared_cache();
	} else if (strcmp(way, "memfd") == 0) {
		fill(memfd_create("cache", 0));
	} else if (strcmp(way, "mapped") == 0) {
		int fd = fill(memfd_create("cache", 0));
		memset(mmap(NULL, BYTES, PROT_WRITE | PROT_READ, MAP_SHARED, fd, 0), 1, BYTES);
	} else if (strcmp(way, "sysv") == 0) {
		segment = shmget(IPC_PRIVATE, BYTES, 0600);
		for (size_t i = 0; i < PARTS; i++) {
			char *start = shmat(segment, NULL, 0);
			memset(start + i * PART, 1, PART);
			shmdt(start);
		}
	} else if (strcmp(way, "tmpfs") == 0) {
		int fd = fill(open(path, O_WRONLY | O_CREAT | O_APPEND, 0600));
		heaptally_snapshot("open");
		close(fd);
		memset(malloc(PART), 1, PART);
	}
	heaptally_snapshot("full");
	if (segment >= 0)
		shmctl(segment, IPC_RMID, NULL);
	return 0;
}
