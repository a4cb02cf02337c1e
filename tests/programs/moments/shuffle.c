/// Allocates, resizes and frees at random from a seed, on several threads and in forked children, between
/// marks, pauses and contexts. `shuffle SEED STEPS`
#include <heaptally.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
	SLOTS = 512,
	THREADS = 3
};

static void *slots[SLOTS];
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static unsigned seed, mark_count;
static long steps;
static volatile size_t impossible = PTRDIFF_MAX;

static unsigned pick(unsigned count)
{
	return (unsigned)rand_r(&seed) % count;
}

static void change(void **slot);

/// Two kinds of frame in random order make many distinct stacks.
__attribute__((noinline)) static void left(void **slot)
{
	change(slot);
}

__attribute__((noinline)) static void right(void **slot)
{
	change(slot);
	__asm__ volatile("nop");
}

__attribute__((noinline)) static void change(void **slot)
{
	size_t size = pick(8) ? pick(200) : pick(100000);
	unsigned choice = pick(40);
	if (choice > 4) {
		(choice % 2 ? left : right)(slot);
	} else if (choice == 0) {
		*slot = realloc(*slot, size);
	} else if (choice == 1 && realloc(*slot, impossible)) {
		abort();
	} else {
		free(*slot);
		*slot = choice == 2 ? NULL : choice == 3 ? malloc(size) : calloc(1, size);
	}
}

static void mark(void)
{
	char name[16];
	snprintf(name, sizeof name, "m%u", mark_count++);
	heaptally_mark(name);
}

static void fork_child(void)
{
	if (fork() == 0) {
		for (int i = 0; i < 50; i++)
			change(&slots[pick(SLOTS)]);
		heaptally_mark("child");
		_exit(0);
	}
	wait(NULL);
}

static void step(void)
{
	unsigned choice = pick(2000);
	if (choice < 4)
		mark();
	else if (choice < 5)
		fork_child();
	else if (choice < 20)
		heaptally_enter_context(choice % 2 ? "odd" : "even");
	else if (choice < 50)
		heaptally_leave_context();
	else if (choice < 52)
		heaptally_stop();
	else if (choice < 70)
		heaptally_start();
	else
		change(&slots[pick(SLOTS)]);
}

static void *work(void *unused)
{
	for (long i = 0; i < steps; i++) {
		pthread_mutex_lock(&turn);
		step();
		pthread_mutex_unlock(&turn);
	}
	return unused;
}

int main(int count, char **words)
{
	if (count != 3)
		return 2;
	seed = (unsigned)strtoul(words[1], NULL, 10);
	steps = strtol(words[2], NULL, 10) / THREADS;
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	mark();
	return 0;
}
