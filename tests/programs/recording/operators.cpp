/// new-handlers, exceptions and sizes that the standard library rounds. With REPLACE, its own operators.
#include <cstdio>
#include <cstdlib>
#include <new>

#define NOINLINE __attribute__((noinline))

static void *volatile kept;
static volatile size_t too_much = size_t(1) << 60, nothing = 0;
static int own_calls, handler_calls;

#ifdef REPLACE
void *operator new(size_t size)
{
	own_calls++;
	void *block = malloc(size + 16);
	if (!block)
		throw std::bad_alloc();
	return static_cast<char *>(block) + 16;
}

void operator delete(void *block) noexcept
{
	free(block ? static_cast<char *>(block) - 16 : nullptr);
}
#endif

NOINLINE static void site_reserve()
{
	kept = operator new(5000);
}

static void release_reserve()
{
	handler_calls++;
	operator delete(kept);
	std::set_new_handler(nullptr);
}

NOINLINE static void site_odd()
{
	kept = operator new(nothing);
	kept = operator new(100, std::align_val_t(64));
}

NOINLINE static void site_after()
{
	kept = new char[77];
	delete[] new char[23];
}

int main()
{
	site_reserve();
	std::set_new_handler(release_reserve);
	try {
		kept = operator new(too_much);
	} catch (const std::bad_alloc &) {
		printf("caught after %d, ", handler_calls);
	}
	printf("nothrow gave %d, ", operator new(too_much, std::nothrow) != nullptr);
	site_odd();
	site_after();
	printf("own %d\n", own_calls);
}
