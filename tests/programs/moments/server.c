/// Serves one request for each line of its input, and answers each. Only `login` leaks.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	CACHE_SLOTS = 8
};

static void *volatile kept;
static void *cache[CACHE_SLOTS];

__attribute__((noinline)) static void load_tables(void)
{
	kept = memset(malloc(8 << 20), 1, 8 << 20);
}

__attribute__((noinline)) static void handle_search(void)
{
	static unsigned next;
	free(kept = malloc(100000));
	free(cache[next % CACHE_SLOTS]);
	cache[next++ % CACHE_SLOTS] = malloc(200);
}

__attribute__((noinline)) static void handle_login(void)
{
	kept = malloc(1000);
}

int main(void)
{
	char line[64];
	load_tables();
	printf("%d\n", getpid());
	for (fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout)) {
		if (strcmp(line, "search\n") == 0)
			handle_search();
		if (strcmp(line, "login\n") == 0)
			handle_login();
		for (int i = 0; strcmp(line, "flush\n") == 0 && i < CACHE_SLOTS; i++) {
			free(cache[i]);
			cache[i] = NULL;
		}
		puts("ok");
	}
	return 0;
}
