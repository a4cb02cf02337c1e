#include <string>

extern "C" void mark();

#define INLINED inline __attribute__((always_inline))
#define APART __attribute__((noinline))

namespace shop
{
struct Cart {
	APART explicit Cart(int);
	APART ~Cart();
	APART std::string label() const;
	INLINED void operator()(int) const
	{
		mark(); // in shop::Cart::operator()
	}
};

Cart::Cart(int)
{
	mark(); // in shop::Cart::Cart
}

Cart::~Cart()
{
	mark(); // in shop::Cart::~Cart
}

std::string Cart::label() const
{
	mark(); // in shop::Cart::label
	return {};
}

template <typename T> APART T twice(T value)
{
	mark(); // in shop::twice<int>
	return value + value;
}

// This one is both inlined and called through a pointer.
static INLINED void both_ways()
{
	mark(); // in shop::both_ways
}

namespace
{
struct Hidden {
	APART static void apart();
	INLINED static void inlined()
	{
		mark(); // in shop::(anonymous namespace)::Hidden::inlined
	}
};

void Hidden::apart()
{
	inlined(); // in shop::(anonymous namespace)::Hidden::apart
}
} // namespace

APART void with_local(int count)
{
	struct Local {
		APART static void run()
		{
			mark(); // in shop::with_local::Local::run
		}
	};
	auto lambda = [](int) APART {
		mark(); // in shop::with_local::{lambda}::operator()
	};
	Local::run();
	lambda(count);
}
} // namespace shop

int main(int argc, char **)
{
	shop::Cart cart(argc);
	cart(argc); // in main
	cart.label();
	shop::both_ways(); // in main
	void (*volatile pointer)() = shop::both_ways;
	pointer();
	shop::Hidden::apart();
	shop::with_local(argc);
	return shop::twice(argc) - 2;
}
