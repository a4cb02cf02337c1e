/// Usage: damage HOW. Damages its heap between two runs of 500 blocks, prints the address that is to blame,
/// and waits for its input to end.
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile kept[1000];

int main(int count, char **words)
{
	static char buffer[256];
	setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
	const char *how = count > 1 ? words[1] : "";
	for (int i = 0; i < 500; i++)
		kept[i] = malloc(1000);
	char *volatile small = malloc(40), *volatile other = malloc(40), *volatile large = malloc(5000);
	for (int i = 500; i < 1000; i++)
		kept[i] = malloc(1000);
	char *volatile blamed = small;
	// NOLINTBEGIN(clang-analyzer-unix.Malloc): that is the damage.
	if (strcmp(how, "overflow") == 0) {
		memset(small, 'x', malloc_usable_size(small) + 8);
	} else if (strcmp(how, "top") == 0) {
		blamed = malloc(20000);
		memset(blamed, 'x', malloc_usable_size(blamed) + 8);
	} else if (strcmp(how, "cached") == 0) {
		free(other);
		free(small);
		memset(small, 'x', 8);
	} else {
		free(blamed = large);
		memset(large, 'x', 8);
	}
	printf("%p\nready %d\n", blamed, getpid());
	fflush(stdout);
	_exit(read(0, buffer, 1) < 0);
	// NOLINTEND(clang-analyzer-unix.Malloc)
}
