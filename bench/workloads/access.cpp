// Ordinary work on the heap: arrays, lists, copies and shared pointers. The argument scales it.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#define APART extern "C" __attribute__((noinline))

APART double multiply(size_t size)
{
	std::vector<double> a(size * size, 1.5), b(size * size, 2), c(size * size);
	for (size_t row = 0; row < size; row++)
		for (size_t inner = 0; inner < size; inner++)
			for (size_t column = 0; column < size; column++)
				c[row * size + column] += a[row * size + inner] * b[inner * size + column];
	return c.back();
}

APART long chase(int count)
{
	struct Link {
		std::shared_ptr<Link> next;
		long visits = 0;
	};
	std::shared_ptr<Link> head;
	for (int i = 0; i < 1000; i++)
		head = std::make_shared<Link>(Link{ head });
	for (int round = 0; round < count; round++)
		for (Link *link = head.get(); link; link = link->next.get())
			link->visits += round;
	return head->visits;
}

APART size_t shuffle(int count)
{
	std::vector<char *> words(200);
	size_t total = 0;
	for (char *&word : words) {
		word = static_cast<char *>(calloc(1, 4000));
		memset(word, 'a', 3999);
	}
	for (int i = 0; i < count * 10; i++) {
		memcpy(words[i % 200], words[(i + 7) % 200], 1000 + i % 2000);
		total += words[i % 200][5];
	}
	for (char *word : words)
		free(word);
	return total;
}

int main(int, char **arguments)
{
	int scale = atoi(arguments[1]);
	printf("%g %ld %zu\n", multiply(scale), chase(scale * scale / 10), shuffle(scale));
}
