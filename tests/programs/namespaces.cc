// Time goes to a function that is inlined, twice over, and has no linkage name.
static volatile long sink;

namespace shop
{
namespace
{
struct Till {
	__attribute__((always_inline)) void count(long rounds)
	{
		for (long i = 0; i < rounds; i++)
			sink = i;
	}
};
} // namespace

template <typename T> __attribute__((always_inline)) inline T total(T rounds)
{
	Till().count(rounds);
	return rounds;
}

__attribute__((noinline)) long close(long rounds)
{
	return total(rounds);
}
} // namespace shop

int main(int count, char **)
{
	return shop::close(count * 400000000L) == 0;
}
