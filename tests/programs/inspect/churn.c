/// Usage: churn THREADS STEPS [FEATURE...]. Each thread allocates, resizes and frees blocks of all sizes and
/// alignments, some of them another thread's. Then the program prints "ready", and waits for its input to
/// end.
///
/// The features: `list` first prints each block that it holds, with its usable size; `sbrk` moves the break
/// behind malloc's back; `nobrk` blocks the break; `large` fills several heaps of each arena; `fork` goes on
/// in a child; `forever` never stops allocating, and hands a reserve of blocks to the threads at the first
/// byte of input.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SLOTS = 20000,
	RESERVED_BLOCKS = 2000,
	LARGE_BLOCKS = 1500
};

static void *_Atomic slots[SLOTS];
static void *reserve[RESERVED_BLOCKS];
static char **arguments;
static long steps;
static pthread_barrier_t done;

static int has(const char *feature)
{
	for (char **word = arguments; *word; word++)
		if (strcmp(*word, feature) == 0)
			return 1;
	return 0;
}

static size_t pick_size(unsigned *seed)
{
	int kind = rand_r(seed) % 1000;
	return (size_t)rand_r(seed) % (kind < 600 ? 128 : kind < 900 ? 1100 : kind < 999 ? 9000 : 600000) + 1;
}

static void *make(unsigned *seed, void *old)
{
	size_t size = pick_size(seed);
	int kind = rand_r(seed) % 20;
	if (kind < 3)
		return realloc(old, size);
	free(old);
	return kind < 8    ? NULL
	       : kind < 9  ? memalign((size_t)32 << rand_r(seed) % 10, size)
	       : kind < 11 ? calloc(1, size)
			   : memset(malloc(size), kind, size);
}

static void churn(unsigned seed)
{
	for (long step = 0, forever = has("forever"); step < steps || forever; step++) {
		void *_Atomic *slot = &slots[rand_r(&seed) % SLOTS];
		free(atomic_exchange(slot, make(&seed, atomic_exchange(slot, NULL))));
		if (seed % 4096 == 0 && has("sbrk") && syscall(SYS_gettid) == getpid())
			memset(sbrk(5000), 'x', 5000);
	}
	for (int i = 0; has("large") && i < LARGE_BLOCKS; i++)
		free(atomic_exchange(&slots[rand_r(&seed) % SLOTS], malloc(100000)));
	// These fill the thread's cache and the fast bins.
	for (int i = 0; i < 300; i++)
		free(atomic_exchange(&slots[rand_r(&seed) % SLOTS], NULL));
}

static void *work(void *seed)
{
	churn((unsigned)(uintptr_t)seed);
	pthread_barrier_wait(&done);
	// Every other thread ends, and leaves its arena behind.
	while ((uintptr_t)seed % 2)
		pause();
	return NULL;
}

int main(int count, char **words)
{
	static char buffer[4096];
	setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
	if (count < 3)
		return 2;
	arguments = words;
	long thread_count = strtol(words[1], NULL, 10);
	steps = strtol(words[2], NULL, 10);
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	slots[0] = malloc(1);
	if (has("nobrk"))
		mmap(sbrk(0), 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	pthread_barrier_init(&done, NULL, (unsigned)thread_count + 1);
	for (int i = 0; has("forever") && i < RESERVED_BLOCKS; i++)
		reserve[i] = malloc(500);
	pthread_t threads[256];
	for (long i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)(i + 1));
	if (!has("forever")) {
		churn(0);
		pthread_barrier_wait(&done);
		for (long i = 1; i < thread_count; i += 2)
			pthread_join(threads[i], NULL);
	}
	if (has("fork") && fork())
		return wait(NULL) < 0;
	for (int i = 0; has("list") && i < SLOTS; i++)
		if (slots[i])
			printf("%p %zu\n", slots[i], malloc_usable_size(slots[i]));
	printf("ready %d\n", getpid());
	fflush(stdout);
	if (has("forever") && !thread_count)
		churn(0);
	if (has("forever") && read(0, buffer, 1) == 1)
		for (int i = 0; i < RESERVED_BLOCKS; i++)
			free(atomic_exchange(&slots[i], reserve[i]));
	_exit(read(0, buffer, 1) < 0);
}
