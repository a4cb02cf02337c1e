/// Programs whose resident memory is known. The first argument picks one.
#define _GNU_SOURCE
#include <heaptally.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noinline)) static

static char variables[8 * MIB];
static void *volatile blocks[1 << 16];

static void *touch(void *memory, size_t bytes)
{
	void *volatile seen = memory;
	return memset(seen, 1, bytes);
}

SITE void *half_used(size_t bytes)
{
	return touch(malloc(bytes), bytes / 2);
}

SITE void *untouched(size_t bytes)
{
	return malloc(bytes);
}

SITE void *filled(size_t bytes)
{
	return touch(malloc(bytes), bytes);
}

SITE void *pin(void)
{
	return touch(malloc(1024), 1024);
}

static void *map(int flags, size_t bytes)
{
	return touch(mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0), bytes);
}

static void *use_stack(void *barrier)
{
	char frame[4 * MIB];
	touch(frame, sizeof frame);
	pthread_barrier_wait(barrier);
	pause();
	return NULL;
}

static void every_part(void)
{
	pthread_t thread;
	static pthread_barrier_t barrier;
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, use_stack, &barrier);
	pthread_barrier_wait(&barrier);
	touch(variables, sizeof variables);
	map(MAP_PRIVATE, 12 * MIB);
	map(MAP_SHARED, 6 * MIB);
	blocks[0] = half_used(40 * MIB);
	// Reading maps the kernel's page of zeroes, which takes no memory.
	volatile char *only_read = blocks[1] = untouched(16 * MIB);
	for (size_t i = 0; i < 16 * MIB; i += 4096)
		(void)only_read[i];
}

static void fragment(int count)
{
	for (int i = 0; i < count; i++) {
		blocks[i] = filled(63 << 10);
		blocks[count + i] = pin();
	}
	for (int i = 0; i < count; i++)
		free(blocks[i]);
}

static long resident_bytes(void)
{
	long pages = 0;
	FILE *file = fopen("/proc/self/statm", "r");
	return fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0 ? pages * getpagesize() : 0;
}

static void trim(void)
{
	fragment(512);
	heaptally_snapshot("before");
	long before = resident_bytes();
	malloc_trim(0);
	printf("%ld\n", before - resident_bytes());
}

/// Each child writes to its own copy of a quarter, and stays until all have.
static void copy_on_write(void)
{
	char *block = filled(32 * MIB), byte;
	int done[2], gate[2];
	if (pipe(done) || pipe(gate))
		exit(1);
	for (int i = 0; i < 2; i++) {
		if (fork() == 0) {
			close(gate[1]);
			touch(block, 8 * MIB);
			_exit(write(done[1], "", 1) != 1 || read(gate[0], &byte, 1) != 0);
		}
		if (read(done[0], &byte, 1) != 1)
			exit(1);
	}
	heaptally_snapshot("copied");
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (strcmp(mode, "parts") == 0)
		every_part();
	if (strcmp(mode, "trim") == 0)
		trim();
	if (strcmp(mode, "fragment") == 0)
		fragment(512);
	if (strcmp(mode, "copy") == 0)
		copy_on_write();
	if (strcmp(mode, "brief") == 0)
		free(filled(48 * MIB));
	if (strcmp(mode, "unmap") == 0)
		munmap(map(MAP_PRIVATE, 48 * MIB), 48 * MIB);
	if (strcmp(mode, "quick") == 0 && (blocks[0] = filled(48 * MIB)))
		quick_exit(0);
	for (int i = 0; strcmp(mode, "killed") == 0; i++)
		if (filled(MIB) && i == 60)
			raise(SIGKILL);
	if (strcmp(mode, "exec") == 0 && (blocks[0] = filled(48 * MIB)))
		execlp("true", "true", NULL);
	for (int i = 0; strcmp(mode, "reserve") == 0 && i < 130; i++)
		blocks[i] = untouched(1024 * MIB);
	while (strcmp(mode, "endless") == 0)
		filled(MIB);
	return 0;
}
