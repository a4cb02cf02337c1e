/// Replaces blocks of about 700 bytes, from 1,024 stacks. Some live for a few calls, and others for
/// millions. Usage: churn CALLS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	PATH_BITS = 10,
	SLOT_BITS = 17
};

static void *slots[1 << SLOT_BITS];

/// Each bit of `path` picks one of two calls. The volatiles keep the compiler from joining them.
__attribute__((noinline)) static void *descend(unsigned path, unsigned depth, size_t size)
{
	if (!depth)
		return malloc(size);
	if (path & 1) {
		void *volatile odd = descend(path >> 1, depth - 1, size + 1);
		return odd;
	}
	void *volatile even = descend(path >> 1, depth - 1, size);
	__asm__ volatile("");
	return even;
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: churn CALLS\n", stderr);
		return 2;
	}
	uint64_t state = 1;
	for (uint64_t calls = strtoull(argv[1], NULL, 10); calls; calls--) {
		state = state * 6364136223846793005u + 1442695040888963407u;
		// Low slots are chosen far more often than high ones.
		size_t slot = state >> (64 - SLOT_BITS) >> (state >> 20 & 15);
		free(slots[slot]);
		slots[slot] = descend((unsigned)(calls >> 8), PATH_BITS, 320 + (state >> 32 & 3) * 256);
	}
	return 0;
}
