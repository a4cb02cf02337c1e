/// Fills COUNT blocks of SIZE bytes, and frees them. Usage: fill COUNT SIZE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: fill COUNT SIZE\n", stderr);
		return 2;
	}
	size_t size = strtoull(argv[2], NULL, 10);
	void *volatile last = NULL;
	for (size_t count = strtoull(argv[1], NULL, 10); count; count--) {
		void **block = size >= sizeof(void *) ? malloc(size) : NULL;
		if (!block) {
			perror("fill");
			return 1;
		}
		memset((void *)block, 1, size);
		*block = last;
		last = (void *)block;
	}
	while (last) {
		void *block = last;
		last = *(void **)block;
		free(block);
	}
	return 0;
}
