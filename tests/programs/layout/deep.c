/// Two threads with deep stacks, and large variables that are partly written.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

_Alignas(4096) char table[8 << 20];
static __thread volatile char scratch[32 << 10];
static volatile int counter = 1;

static __attribute__((noinline)) int leaf(int allocates)
{
	volatile char room[20000];
	for (size_t i = 0; i < sizeof room; i++)
		room[i] = 1;
	if (allocates)
		free(malloc(1));
	return room[0];
}

// NOLINTNEXTLINE(misc-no-recursion): depth is the point.
static __attribute__((noinline)) int descend(int depth, int allocates)
{
	volatile char room[1000];
	room[0] = 1;
	return (depth > 1 ? descend(depth - 1, allocates) : leaf(allocates)) + room[0];
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	scratch[0] = (char)descend(500, 0);
	pthread_exit(unused);
}

int main(int count, char **arguments)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 20);
	pthread_create(&thread, &attributes, work, NULL);
	pthread_join(thread, NULL);
	memset(table, 1, 2 << 20);
	memset(table + (3 << 20), 0, 1 << 20);
	counter = descend(count > 1 ? (int)strtol(arguments[1], NULL, 10) : 2000, 1);
	return 0;
}
