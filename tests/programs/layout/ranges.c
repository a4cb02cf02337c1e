/// Maps, trims, splits, moves and replaces ranges. Each function's name says what it leaves mapped.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define STEP static __attribute__((noinline))
#define MAP(at, bytes, flags, fd) mmap(at, bytes, PROT_READ | PROT_WRITE, flags, fd, 0)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

STEP char *trimmed_to_5(void)
{
	char *start = MAP(NULL, 8 * MIB, PRIVATE, -1);
	munmap(start, MIB);
	munmap(start + 6 * MIB, 2 * MIB);
	munmap(start + MIB + 1, MIB); // Fails.
	return start + MIB;
}

STEP char *split_to_7(void)
{
	return MAP(NULL, 10 * MIB, PRIVATE, -1);
}

STEP void replacing_3(char *at)
{
	(void)MAP(at, 3 * MIB, PRIVATE | MAP_FIXED, -1);
}

STEP char *moved_away(void)
{
	return MAP(NULL, MIB, MAP_PRIVATE, memfd_create("moved", 0));
}

STEP void moved_to_6(char *old)
{
	mremap(old, MIB, (size_t)1 << 62, MREMAP_MAYMOVE); // Fails.
	mremap(old, MIB, 6 * MIB, MREMAP_MAYMOVE);
}

STEP void shared_2(void)
{
	memset(MAP(NULL, 2 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1), 1, 2 * MIB);
}

STEP void break_4(void)
{
	sbrk(5 * MIB);
	brk((char *)sbrk(0) - MIB);
}

STEP void reserved_64_touched_16(void)
{
	memset(MAP(NULL, 64 * MIB, PRIVATE, -1), 1, 16 * MIB);
}

STEP void heap_32(void)
{
	memset(malloc(32 * MIB), 1, 32 * MIB);
}

int main(void)
{
	char *trimmed = trimmed_to_5();
	replacing_3(split_to_7() + 2 * MIB);
	moved_to_6(moved_away());
	shared_2();
	heap_32();
	break_4();
	reserved_64_touched_16();
	if (!fork())
		_exit(munmap(trimmed + MIB, MIB)); // The parent's range stays whole.
	wait(NULL);
	return 0;
}
