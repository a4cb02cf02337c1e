// Fills containers, overwrites words of their blocks at random from the seed in its argument, and ends.
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <heaptally.h>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <vector>

enum {
	MAX_BLOCKS = 1 << 15
};

// Inverted, so that they hold nothing.
static uintptr_t starts[MAX_BLOCKS];
static size_t sizes[MAX_BLOCKS], count;

void *operator new(size_t size)
{
	void *block = malloc(size);
	starts[count] = ~(uintptr_t)block;
	sizes[count++] = size;
	return block;
}

// Nothing is freed, so all that are listed can be written.
void operator delete(void *) noexcept
{
}
void operator delete(void *, size_t) noexcept
{
}

struct Item {
	virtual ~Item() = default;
	std::string name = std::string(40, 'x');
	std::vector<std::string> lines{ 3, name };
	std::list<int> history{ 1, 2, 3 };
	std::deque<std::string> queue{ name };
	std::unordered_map<int, std::string> tags{ { 1, name }, { 2, name } };
	std::optional<std::string> note = name;
	std::shared_ptr<Item> previous;
	Item *sibling = nullptr;
};

std::map<int, std::shared_ptr<Item>> items;
std::vector<char> intact;

int main(int, char **argv)
{
	for (int i = 0; i < 300; i++) {
		auto item = items[i] = std::make_shared<Item>();
		item->previous = items[i / 2 * (i % 3 == 0)];
		item->sibling = items[i / 3].get();
	}
	const size_t damaged_count = count;
	intact.resize(1000000);
	std::mt19937_64 random(atoi(argv[1]));
	auto any_word = [&] {
		size_t block;
		while (sizes[block = random() % damaged_count] < 8) {
		}
		return (uint64_t *)~starts[block] + random() % (sizes[block] / 8);
	};
	for (int i = 0; i < 4000; i++) {
		uint64_t *word = any_word();
		const uint64_t choices[] = { random(),  (uintptr_t)any_word(), *any_word(), (uintptr_t)word,
					     *word + 8, random() % 64,         UINT64_MAX };
		*word = choices[random() % std::size(choices)];
	}
	heaptally_snapshot("corrupt");
	_exit(0);
}
