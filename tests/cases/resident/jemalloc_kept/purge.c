// Frees 200 MiB, which jemalloc is told to keep.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	BLOCKS = 200,
	BYTES = 1 << 20
};

int main(void)
{
	static char *volatile blocks[BLOCKS];
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = memset(malloc(BYTES), 1, BYTES);
	for (int i = 0; i < BLOCKS; i++)
		free(blocks[i]);
	usleep(300000);
}
