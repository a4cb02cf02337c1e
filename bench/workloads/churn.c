/// Replaces blocks of about 700 bytes, from 1,024 stacks. Some live for a few calls, and others for
/// millions. Usage: churn CALLS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	PATH_BITS = 10,
	SLOT_BITS = 17
};

typedef void *step(unsigned path, unsigned depth, size_t size);
static step left, right;
static step *volatile const steps[] = { left, right };
static void *slots[1 << SLOT_BITS];

/// The volatile results keep each call a frame of its own.
static void *left(unsigned path, unsigned depth, size_t size)
{
	void *volatile block = depth ? steps[path & 1](path >> 1, depth - 1, size) : malloc(size);
	return block;
}

static void *right(unsigned path, unsigned depth, size_t size)
{
	void *volatile block = depth ? steps[path & 1](path >> 1, depth - 1, size) : malloc(size + 1);
	return block;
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
		slots[slot] = left((unsigned)(calls >> 8), PATH_BITS, 320 + (state >> 32 & 3) * 256);
	}
	return 0;
}
