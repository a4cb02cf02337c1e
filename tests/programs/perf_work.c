/// Work for perf to sample. `spin DEPTH` computes under DEPTH frames of 1 KiB, partly in a signal handler,
/// and `touch` writes to 8 MiB and 2 MiB of fresh pages, the second in a child.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inlined(void)
{
	for (int i = 0; i < 20000; i++)
		sink += (unsigned long)i;
}

__attribute__((noinline)) static void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		inlined();
}

static void on_signal(int number)
{
	(void)number;
	spin();
}

__attribute__((noinline)) static void descend(int depth)
{
	volatile char frame[1024] = "";
	if (depth) {
		descend(depth - 1);
	} else {
		spin();
		raise(SIGUSR1);
	}
	sink += (unsigned long)frame[0];
}

static inline __attribute__((always_inline)) void touch(size_t bytes)
{
	char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, bytes, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < bytes; i += 4096)
		((volatile char *)pages)[i] = 1;
}

__attribute__((noinline)) static void touch_large(void)
{
	touch(8 << 20);
}

__attribute__((noinline)) static void touch_small(void)
{
	touch(2 << 20);
}

int main(int count, char **arguments)
{
	signal(SIGUSR1, on_signal);
	if (count > 2 && strcmp(arguments[1], "spin") == 0) {
		descend((int)strtol(arguments[2], NULL, 10));
		return 0;
	}
	touch_large();
	if (fork() == 0)
		touch_small();
	wait(NULL);
	return 0;
}
