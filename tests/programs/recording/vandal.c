/// Overwrites the memory that it shares with heaptally, as a wild pointer would, and allocates on.
/// Usage: vandal SEED
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void churn(int rounds)
{
	for (int i = 0; i < rounds; i++)
		free(malloc(32));
}

static void scribble(unsigned char *start, size_t size, unsigned *seed)
{
	// The headers are at the start, and are the most harmful to hit.
	size_t offset = (size_t)rand_r(seed) % (rand_r(seed) % 2 ? 512 : size / 2);
	size_t length = 1 + (size_t)rand_r(seed) % (rand_r(seed) % 2 ? 64 : size / 2);
	int kind = rand_r(seed) % 3;
	for (size_t i = offset; i < offset + length; i++)
		start[i] = (unsigned char)(kind == 0 ? 0 : kind == 1 ? 0xff : rand_r(seed));
}

int main(int argc, char **argv)
{
	unsigned seed = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
	churn(100);
	FILE *maps = fopen("/proc/self/maps", "r");
	int hit_count = 0;
	for (char line[512], *rest; fgets(line, sizeof line, maps);) {
		unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
		if (strstr(line, "memfd:heaptally") && hit_count++ % 2 == (int)seed % 2)
			scribble((unsigned char *)start, end - start, &seed);
	}
	churn(1000000);
	puts(hit_count >= 2 ? "survived" : "found nothing");
}
