// The first four arguments are the bytes that four functions keep, and the last is a number of snapshots.
#include <heaptally.h>
#include <stdlib.h>

void *volatile kept[4];

#define KEEPER(name, index) \
	__attribute__((noinline)) static void name(char **words) \
	{ \
		kept[index] = malloc(strtoul(words[1 + (index)], NULL, 0)); \
	}

KEEPER(large, 0)
KEEPER(steady, 1)
KEEPER(shrinking, 2)
KEEPER(small, 3)

int main(int count, char **words)
{
	if (count < 6)
		return 2;
	large(words);
	steady(words);
	shrinking(words);
	small(words);
	for (long left = strtol(words[5], NULL, 0); left > 0; left--)
		heaptally_snapshot("step");
}
