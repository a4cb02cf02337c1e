/* One fault for each finding, named by the first argument. With a second, its remedy has been followed. */
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
	MIB = 1 << 20
};

static void *volatile kept;
static void *volatile table[1 << 20];

static void *filled(size_t size)
{
	return memset(malloc(size), 1, size);
}

APART static void growth(bool mended)
{
	for (int request = 0; request < 600; request++) {
		int slot = mended ? request % 40 : request;
		free(table[slot]);
		table[slot] = malloc(16 << 10);
		usleep(2000);
	}
}

APART static void lost(bool mended)
{
	kept = malloc(5000);
	if (mended)
		free(kept);
	kept = NULL;
}

APART static void pinned(bool mended)
{
	for (int i = 0; i < 800; i++) {
		table[i] = filled(60 << 10);
		table[1000 + i] = malloc(32);
	}
	for (int i = 0; i < 800; i++)
		free(table[i]);
	if (mended)
		malloc_trim(0);
}

APART static void untouched(bool mended)
{
	kept = memset(malloc(mended ? 8 * MIB : 256 * MIB), 1, 8 * (size_t)MIB);
}

APART static void small_steps(bool mended)
{
	for (size_t length = 1, capacity = 0; length < 50000; length++)
		if (length > capacity)
			kept = realloc(kept, 8 * (capacity = mended ? 2 * length : length));
}

APART static void churn(bool mended)
{
	char buffer[64];
	for (int i = 0; i < 1000000; i++) {
		char *scratch = mended ? buffer : malloc(sizeof buffer);
		kept = scratch;
		if (!mended)
			free(scratch);
	}
	kept = NULL;
}

APART static void tiny_blocks(bool mended)
{
	long *all = mended ? calloc(500000, sizeof *all) : NULL;
	for (int i = 0; i < 500000; i++)
		table[i] = mended ? &all[i] : malloc(sizeof *all);
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(bool mended);
	} faults[] = { { "growth", growth },           { "lost", lost },
		       { "pinned", pinned },           { "untouched", untouched },
		       { "small_steps", small_steps }, { "churn", churn },
		       { "tiny_blocks", tiny_blocks } };
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
		if (strcmp(faults[i].name, words[1]) == 0)
			faults[i].run(count > 2);
	return 0;
}
