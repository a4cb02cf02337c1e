/* Programs that do one thing COUNT times, to show how a cost grows with it.
 * Usage: sizes KIND COUNT */
#include <heaptally.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096,
	STACKS_PER_MARK = 20
};
static void *volatile latest;
static volatile int returns;

static void right(long path, int depth);

/* Each `path` is another stack. */
static __attribute__((noinline)) void left(long path, int depth)
{
	if (depth)
		(path & 1 ? left : right)(path >> 1, depth - 1);
	else
		latest = malloc(16);
	returns++;
}

static __attribute__((noinline)) void right(long path, int depth)
{
	if (depth)
		(path & 1 ? left : right)(path >> 1, depth - 1);
	else
		latest = malloc(24);
	returns--;
}

static void leak_from_stacks(long count)
{
	for (long i = 0; i < count; i++)
		left(i, 20);
}

/* Blocks live from one mark to a random later one. */
static void set_marks(long count)
{
	void **blocks = calloc((size_t)count * STACKS_PER_MARK, sizeof *blocks);
	for (long i = 0; i < count * STACKS_PER_MARK; i++) {
		if (i % STACKS_PER_MARK == 0)
			heaptally_mark("request");
		left(i % STACKS_PER_MARK, 6);
		blocks[i] = latest;
		long old = random() % (i + 1);
		free(blocks[old]);
		blocks[old] = NULL;
	}
	free(blocks);
}

static char *map_pages(size_t bytes)
{
	char *start =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED)
		exit(1);
	return start;
}

/* Each step sets a new peak, and then releases a page. */
static void grow_and_release(long count)
{
	while (count--) {
		latest = memset(malloc(100000), 1, 100000);
		munmap(memset(map_pages(PAGE_BYTES), 1, 1), PAGE_BYTES);
	}
}

static void reserve_gib(long count)
{
	size_t bytes = (size_t)count << 30;
	*(void **)(map_pages(bytes) + bytes / 2) = malloc(99);
}

/* Neighbours differ in their protection, so the kernel does not join them. */
static void keep_mappings(long count)
{
	while (count--)
		mprotect(memset(map_pages(PAGE_BYTES), 1, 1), PAGE_BYTES,
			 count % 2 ? PROT_READ : PROT_READ | PROT_WRITE);
}

static void *allocate_once(void *unused)
{
	(void)unused;
	return latest = malloc(100);
}

static void start_threads(long count)
{
	for (pthread_t thread; count-- && pthread_create(&thread, NULL, allocate_once, NULL) == 0;)
		pthread_join(thread, NULL);
}

static void start_processes(long count)
{
	while (count--) {
		if (!fork())
			_exit(!allocate_once(NULL));
		wait(NULL);
	}
}

static void enter_contexts(long count)
{
	for (char name[32]; count--;) {
		snprintf(name, sizeof name, "request %ld", count);
		heaptally_enter_context(name);
		allocate_once(NULL);
		heaptally_leave_context();
	}
}

static void recurse(long count)
{
	left(0, (int)count);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} kinds[] = {
		{ "stacks", leak_from_stacks },
		{ "marks", set_marks },
		{ "releases", grow_and_release },
		{ "reserved", reserve_gib },
		{ "mappings", keep_mappings },
		{ "threads", start_threads },
		{ "processes", start_processes },
		{ "contexts", enter_contexts },
		{ "depth", recurse },
	};
	for (size_t i = 0; argc == 3 && i < sizeof kinds / sizeof *kinds; i++)
		if (strcmp(argv[1], kinds[i].name) == 0)
			return kinds[i].run(atol(argv[2])), 0;
	return fputs("usage: sizes KIND COUNT\n", stderr), 2;
}
