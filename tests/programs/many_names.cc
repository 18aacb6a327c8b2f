// Functions whose symbols are not spelled as their source is.
#include <cstdio>

#define APART __attribute__((noipa))

namespace shop
{
struct Cart {
	APART Cart(int first) : count(first)
	{
	}
	APART int add(int items)
	{
		return count += items;
	}
	APART int add(int items, int times)
	{
		return count += items * times;
	}
	APART bool operator<(const Cart &other) const
	{
		return count < other.count;
	}
	int count;
};

template <typename Number> APART Number twice(Number number)
{
	return number + number;
}
} // namespace shop

static inline __attribute__((always_inline)) int vanishes(int n)
{
	return printf("%d\n", n);
}

extern "C" {
APART int original(int n)
{
	return n + 1;
}

int other_name(int n) noexcept __attribute__((alias("original")));

int sometimes_inlined(int n)
{
	return printf("%d\n", n * 2);
}
}

int main()
{
	int (*volatile pointer)(int) = sometimes_inlined;
	shop::Cart cart(1), other(2);
	vanishes(cart.add(1) + cart.add(2) + cart.add(2, 3) + (cart < other));
	vanishes(shop::twice(1) + int(shop::twice(2.0)) + other_name(1) + original(2));
	return !(sometimes_inlined(1) + pointer(2));
}
