// A rank without MPI, which its test steers. It holds as many MiB as its argument says, prints its process
// id, and ends at the end of its input.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *volatile kept;

__attribute__((noinline)) static void grid(size_t bytes)
{
	kept = malloc(bytes);
}

int main(int argc, char **argv)
{
	grid(argc > 1 ? strtoul(argv[1], NULL, 10) << 20 : 0);
	printf("%d\n", getpid());
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}
