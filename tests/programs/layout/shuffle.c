/// Maps, unmaps and moves random pieces of one region, and prints how many bytes a plain model says are left.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	PAGES = 256,
	STEPS = 3000
};

enum {
	NONE,
	PRIVATE,
	SHARED
};

static char model[PAGES];

int main(void)
{
	const size_t page = (size_t)getpagesize();
	// Far from where the kernel puts anything of its own accord.
	char *region = (char *)0x200000000000;
	unsigned seed = 1;
	for (int step = 0; step < STEPS; step++) {
		size_t count = 1 + (size_t)rand_r(&seed) % 24, at = (size_t)rand_r(&seed) % (PAGES - count);
		size_t to = (size_t)rand_r(&seed) % PAGES;
		int action = rand_r(&seed) % 4;
		if (action == NONE) {
			munmap(region + at * page, count * page - 1);
		} else if (action <= SHARED) {
			(void)mmap(region + at * page, count * page - 1, PROT_READ,
				   MAP_FIXED | MAP_ANONYMOUS | (action == SHARED ? MAP_SHARED : MAP_PRIVATE),
				   -1, 0);
		} else {
			if (model[at] && mremap(region + at * page, page, page, MREMAP_MAYMOVE | MREMAP_FIXED,
						region + to * page) != MAP_FAILED) {
				model[to] = model[at];
				model[at] = NONE;
			}
			continue;
		}
		memset(model + at, action, count);
	}
	size_t bytes[SHARED + 1] = { 0 };
	for (int i = 0; i < PAGES; i++)
		bytes[(int)model[i]] += page;
	printf("%zu %zu\n", bytes[PRIVATE], bytes[SHARED]);
	return 0;
}
