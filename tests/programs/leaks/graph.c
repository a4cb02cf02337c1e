/* A random graph of blocks, from a seed. With "acyclic", edges lead only to later blocks. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
	COUNT = 2000,
	ROOTS = 40
};

void *globals[ROOTS];
__thread void *locals[ROOTS];
static uint64_t state;

static size_t draw(size_t bound)
{
	state = state * 6364136223846793005u + 1442695040888963407u;
	return (state >> 33) % bound;
}

static void *aim(char *block, size_t size)
{
	return draw(8) ? block : block + draw(size);
}

__attribute__((noinline)) static void weave(int acyclic)
{
	static char *blocks[COUNT];
	static size_t sizes[COUNT];
	void **mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < COUNT; i++)
		blocks[i] = calloc(1, sizes[i] = 8 + draw(draw(200) ? 200 : 300000));
	for (size_t i = 0; i + 1 < COUNT; i++) {
		for (size_t edges = draw(3); edges; edges--) {
			size_t target = acyclic ? i + 1 + draw(COUNT - 1 - i) : draw(COUNT);
			((void **)blocks[i])[draw(sizes[i] / 8)] = aim(blocks[target], sizes[target]);
		}
	}
	void **roots[] = { globals, locals, mapped };
	for (size_t i = 0; i < 3 * (size_t)ROOTS; i++) {
		size_t target = draw(COUNT);
		roots[i % 3][i / 3] = aim(blocks[target], sizes[target]);
	}
	explicit_bzero(blocks, sizeof blocks);
}

int main(int count, char **words)
{
	state = strtoull(words[1], NULL, 10);
	weave(count > 2);
	return 0;
}
