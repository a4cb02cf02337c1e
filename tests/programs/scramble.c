/// A library that damages a runtime's heap, and then waits for its standard input to end.
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	PLACE_COUNT = 20000,
	WALK_STEPS = 24,
	WRITES_PER_ROUND = 1000
};

static uintptr_t *places[PLACE_COUNT];

/// False where the word cannot be written.
static int poke(uintptr_t *place, uintptr_t word)
{
	return process_vm_writev(getpid(), &(struct iovec){ &word, 8 }, 1, &(struct iovec){ place, 8 }, 1,
				 0) == 8;
}

static int peek(uintptr_t *place, uintptr_t *word)
{
	return process_vm_readv(getpid(), &(struct iovec){ word, 8 }, 1, &(struct iovec){ place, 8 }, 1, 0) ==
	       8;
}

/// Words of the objects that random walks from `root` pass, headers among them.
static void find_places(uintptr_t root, int first_word, int word_count)
{
	uintptr_t object = root, word;
	for (int count = 0; count < PLACE_COUNT;) {
		uintptr_t *place = (uintptr_t *)(object & -8) + first_word + rand() % word_count;
		if (!peek(place, &word)) {
			object = root;
			continue;
		}
		places[count++] = place;
		uintptr_t unused;
		object = count % WALK_STEPS == 0 ? root : peek((uintptr_t *)word, &unused) ? word : object;
	}
}

/// Does one round of damage for each line of its input, and answers with a line.
void *scramble(void *root, int first_word, int word_count)
{
	srand(1);
	find_places((uintptr_t)root, first_word, word_count);
	for (char line; write(1, "ready\n", 6) == 6 && poll(&(struct pollfd){ 0, POLLIN }, 1, -1) == 1 &&
			read(0, &line, 1) == 1;) {
		for (int i = 0; i < WRITES_PER_ROUND; i++) {
			uintptr_t *place = places[rand() % PLACE_COUNT],
				  *other = places[rand() % PLACE_COUNT];
			uintptr_t words[] = { *other,
					      (uintptr_t)other,
					      (uintptr_t)place,
					      *place ^ 1ul << rand() % 64,
					      0,
					      -1ul,
					      (uintptr_t)rand() % 256 };
			poke(place, words[rand() % 7]);
		}
	}
	_exit(0);
}

/// For R's .Call(). An object with its first elements has ten words.
void *scramble_r(void *root)
{
	return scramble(root, 0, 10);
}
