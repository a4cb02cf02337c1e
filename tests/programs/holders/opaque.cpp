// A library and, without LIBRARY, its program, which knows the library's class only by name.
#include <vector>

struct Engine;
Engine *engine_new();

#ifdef LIBRARY
struct Engine {
	std::vector<double> samples;
};

Engine *engine_new()
{
	return new Engine{ std::vector<double>(100000) };
}
#else
Engine *engine;

int main()
{
	engine = engine_new();
}
#endif
