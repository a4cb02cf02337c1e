/// Holds COUNT untouched blocks of SIZE bytes, and allocates nothing else. Usage: hold COUNT SIZE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: hold COUNT SIZE\n", stderr);
		return 2;
	}
	size_t size = strtoull(argv[2], NULL, 10);
	for (size_t count = strtoull(argv[1], NULL, 10); count; count--) {
		void *volatile block = malloc(size);
		if (!block) {
			perror("hold");
			return 1;
		}
	}
	usleep(100000); // Long enough for whoever polls the profiler's memory.
	return 0;
}
