// C++ new and delete: scalar, array, nothrow, aligned and sized forms.
#include <new>

#define NOINLINE __attribute__((noipa))

struct Plain {
	char bytes[48];
};

struct alignas(128) Wide {
	char bytes[256];
};

namespace forms
{

NOINLINE void scalar(bool release)
{
	auto *object = new Plain;
	if (release)
		delete object;
}

NOINLINE void array(bool release)
{
	auto *objects = new Plain[10];
	if (release)
		delete[] objects;
}

NOINLINE void nothrow(bool release)
{
	auto *object = new (std::nothrow) Plain;
	if (release)
		delete object;
}

NOINLINE void nothrow_array(bool release)
{
	auto *objects = new (std::nothrow) Plain[3];
	if (release)
		delete[] objects;
}

NOINLINE void aligned(bool release)
{
	auto *object = new Wide;
	if (release)
		delete object;
}

NOINLINE void aligned_array(bool release)
{
	auto *objects = new Wide[4];
	if (release)
		delete[] objects;
}

NOINLINE void aligned_nothrow(bool release)
{
	auto *object = new (std::nothrow) Wide;
	if (release)
		delete object;
}

NOINLINE void sized(bool release)
{
	void *block = ::operator new(72);
	if (release)
		::operator delete(block, 72);
}

} // namespace forms

int main()
{
	for (int i = 0; i < 100; i++) {
		bool release = i != 0;
		forms::scalar(release);
		forms::array(release);
		forms::nothrow(release);
		forms::nothrow_array(release);
		forms::aligned(release);
		forms::aligned_array(release);
		forms::aligned_nothrow(release);
		forms::sized(release);
	}
}
