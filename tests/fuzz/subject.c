/// A little of everything that a profile can hold, for the fuzzers' seeds.
#include <fcntl.h>
#include <heaptally.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *volatile kept[8];

__attribute__((noinline)) static void grow(size_t index)
{
	for (size_t size = 16; size < 200; size += 48)
		kept[index] = memset(realloc(kept[index], size), 1, size);
}

__attribute__((noinline)) static void lose(int depth)
{
	if (depth)
		lose(depth - 1);
	kept[0] = malloc(40);
	kept[0] = NULL;
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	grow(1);
	free(kept[2]);
	return unused;
}

int main(int argc, char **argv)
{
	// With an argument, it waits until its input ends.
	if (argc > 1 && (write(STDOUT_FILENO, "\n", 1) < 0 || read(STDIN_FILENO, argv[1], 1) < 0))
		return 1;
	kept[2] = memset(malloc(100000), 1, 100000);
	heaptally_enter_context("parse");
	grow(3);
	heaptally_leave_context();
	heaptally_mark("middle");
	lose(2);
	free(calloc(3, 5));
	kept[4] = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(kept[4], 4096);

	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		grow(3);
		_exit(0);
	}
	wait(NULL);
	return open("/dev/null", O_RDONLY) < 0;
}
