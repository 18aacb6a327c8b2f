// C++'s additions to the calling convention: this, and classes that are passed by address.
#include <string>

#define TRACED __attribute__((noinline))

static volatile long sink;

struct Guard {
	long value = 0;
	~Guard()
	{
		sink = value;
	}
};

struct Empty {
};

enum class Mode : unsigned char {
	Read = 1,
	Write = 200
};

struct Store {
	TRACED explicit Store(int capacity)
	{
		sink = capacity;
	}

	TRACED bool put(Mode mode, const int &key, long value)
	{
		sink = static_cast<long>(mode) + key + value + reinterpret_cast<long>(this);
		return true;
	}
};

TRACED Guard make_guard(int seed)
{
	return Guard{ seed };
}

TRACED void classes(Guard guard, int a, Empty empty, int b, std::string text, int c)
{
	sink = guard.value + a + b + static_cast<long>(text.size()) + c;
}

int main()
{
	Store store(64);
	sink = store.put(Mode::Write, 1, -9);
	classes(make_guard(5), 1, Empty{}, 2, "text", 3);
}
