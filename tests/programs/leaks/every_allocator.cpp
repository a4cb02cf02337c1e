// Loses a block through each allocation function, and from each kind of stack, for Valgrind to write rules
// about.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <malloc.h>
#include <map>
#include <new>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#define APART __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

void *volatile kept;

// The frames that call main() later lie where those of a constructor's malloc() did. A copy of the address in
// one of their unused words would keep the block reachable.
APART static void clear_stack()
{
	char room[4096];
	explicit_bzero(room, sizeof room);
}

struct Global {
	Global()
	{
		kept = malloc(1);
		clear_stack();
	}
} global;

struct alignas(64) Aligned {
	char bytes[64];
};

namespace
{
template <class T> APART void generic(T)
{
	kept = malloc(4);
}
} // namespace

namespace outer
{
struct Box {
	INLINED void inlined_method(int size)
	{
		kept = malloc(size);
	}
	APART void operator()(int size)
	{
		kept = malloc(size);
	}
};
template <class T> INLINED void inlined_template()
{
	kept = new T;
}
} // namespace outer

static INLINED void inlined()
{
	kept = calloc(3, 5);
}
static void at_exit()
{
	kept = malloc(17);
	kept = nullptr;
}
static int compare(const void *, const void *)
{
	kept = malloc(19);
	return 0;
}
APART void deep(int levels)
{
	if (levels)
		deep(levels - 1);
	else
		kept = malloc(21);
	kept = nullptr;
}
APART void resize(void *block)
{
	kept = realloc(block, 23);
}
APART void resize_nothing(void *block)
{
	kept = realloc(block, 25);
}
APART void resize_array(void *block)
{
	kept = reallocarray(block, 3, 9);
}

APART void use_c()
{
	void *block;
	char *text;
	kept = aligned_alloc(8, 8);
	kept = posix_memalign(&block, 16, 16) ? nullptr : block;
	kept = memalign(32, 32);
	kept = valloc(33);
	kept = strdup("copied");
	kept = strndup("copied in part", 9);
	kept = asprintf(&text, "%d", 12345) > 0 ? text : nullptr;
	kept = getcwd(nullptr, 0);
	kept = realpath("/", nullptr);
	resize(malloc(2));
	resize_nothing(nullptr);
	resize_array(nullptr);
	resize_array(malloc(2));
	int pair[2] = {};
	qsort(pair, 2, sizeof *pair, compare);
	kept = fopen("/dev/null", "r");
	kept = dlopen("libresolv.so.2", RTLD_NOW);
	setenv("NAME", "value", 1);
	puts("buffered");
}

APART void use_cxx()
{
	kept = new long;
	kept = new char[35];
	kept = new (std::nothrow) int;
	kept = new (std::nothrow) char[37];
	kept = new Aligned;
	kept = new Aligned[2];
	kept = new std::string(100, 'x');
	kept = new std::vector<std::string>(2, std::string(50, 'x'));
	kept = new std::map<int, std::string>{ { 1, "one" } };
	generic(std::string());
	outer::Box().inlined_method(39);
	outer::Box()(41);
	outer::inlined_template<short>();
	[] { kept = malloc(43); }();
}

int main()
{
	atexit(at_exit);
	std::thread([] { kept = malloc(45); }).join();
	pthread_t thread;
	pthread_create(
		&thread, nullptr, [](void *) -> void * { return kept = malloc(47), nullptr; }, nullptr);
	pthread_join(thread, nullptr);
	inlined();
	deep(40);
	use_c();
	use_cxx();
	kept = nullptr;
}
