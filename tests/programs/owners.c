// Programs whose resident memory has known owners. The first argument chooses one.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define OWN __attribute__((noipa))

static void *volatile kept;

#define MAP_FILLED(bytes, flags) \
	memset(mmap(NULL, bytes, PROT_READ | PROT_WRITE, (flags) | MAP_ANONYMOUS, -1, 0), 1, bytes)

OWN static void map_table(void)
{
	kept = MAP_FILLED(40 * MIB, MAP_PRIVATE);
}

OWN static void map_index(void)
{
	kept = MAP_FILLED(30 * MIB, MAP_PRIVATE);
}

OWN static void map_queue(void)
{
	kept = MAP_FILLED(20 * MIB, MAP_SHARED);
}

OWN static void read_config(void)
{
	kept = memset(malloc(10 * MIB), 1, 10 * MIB);
}

OWN static void open_data(void)
{
	volatile char *data = mmap(NULL, 16 * MIB, PROT_READ, MAP_PRIVATE, open("data.bin", O_RDONLY), 0);
	for (size_t i = 0; i < 16 * MIB; i += 4096)
		(void)data[i];
}

static void *allocate_once(void *unused)
{
	kept = malloc(100);
	return unused;
}

/// The kernel puts the mapping just below the thread's arena, and shows the two as one.
OWN static void map_beside_arena(int is_raw)
{
	pthread_t thread;
	pthread_create(&thread, NULL, allocate_once, NULL);
	pthread_join(thread, NULL);
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	void *table =
		is_raw ? (void *)syscall(SYS_mmap, NULL, 128 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0)
		       : mmap(NULL, 128 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0);
	kept = memset(table, 1, 128 * MIB);
}

/// Frees 64 MiB, and then asks the allocator to give it back, if a function for that is named.
static void free_much(const char *purge)
{
	static void *blocks[1024];
	for (int i = 0; i < 1024; i++)
		blocks[i] = memset(malloc(64 << 10), 1, 64 << 10);
	for (int i = 0; i < 1024; i++)
		free(blocks[i]);
	int (*function)(const char *, void *, void *, void *, size_t) =
		purge ? dlsym(RTLD_DEFAULT, purge) : NULL;
	if (function)
		function(strcmp(purge, "mallctl") == 0 ? "arena.4096.purge" : (const char *)1, 0, 0, 0, 0);
	usleep(300000);
}

int main(int count, char **arguments)
{
	const char *mode = count > 1 ? arguments[1] : "";
	if (strcmp(mode, "each") == 0 || strcmp(mode, "forked") == 0) {
		map_table();
		map_index();
		map_queue();
		read_config();
		open_data();
	}
	if (strcmp(mode, "forked") == 0 && fork() != 0)
		wait(NULL);
	if (strcmp(mode, "arena") == 0 || strcmp(mode, "raw") == 0)
		map_beside_arena(strcmp(mode, "raw") == 0);
	if (strcmp(mode, "lazy") == 0)
		madvise(MAP_FILLED(32 * MIB, MAP_PRIVATE), 24 * MIB, MADV_FREE);
	if (strcmp(mode, "freed") == 0)
		free_much(arguments[2]);
	return 0;
}
