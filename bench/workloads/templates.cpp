// Input for a C++ compiler: a very large binary, with many distinct deep stacks.
#include <iostream>
#include <map>
#include <regex>
#include <string>

int main()
{
	std::map<std::string, int> counts;
	const std::regex word("[a-z]+");
	for (std::string line; std::getline(std::cin, line);)
		for (std::sregex_iterator it(line.begin(), line.end(), word), end; it != end; ++it)
			++counts[it->str()];
	std::cout << counts.size() << '\n';
}
