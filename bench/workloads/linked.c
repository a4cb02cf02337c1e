/* linked COUNT SIZE LINKS [wait]: a list of blocks, each of which also points to LINKS earlier ones at
 * random. With `wait`, it then prints a line and waits for its input to end. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void **volatile head;

int main(int count, char **words)
{
	if (count < 4)
		return 2;
	size_t total = strtoul(words[1], NULL, 10), size = strtoul(words[2], NULL, 10),
	       links = strtoul(words[3], NULL, 10);
	void **all = malloc(total * sizeof *all);
	uint64_t state = 1;
	for (size_t i = 0; i < total; i++) {
		void **block = all[i] = memset(malloc(size), 1, size);
		block[0] = head;
		for (size_t link = 1; link <= links; link++) {
			state = state * 6364136223846793005u + 1442695040888963407u;
			block[link] = all[(state >> 33) % (i + 1)];
		}
		head = block;
	}
	free(all);
	return count > 4 && (write(1, "\n", 1) != 1 || read(0, &state, 1) < 0);
}
