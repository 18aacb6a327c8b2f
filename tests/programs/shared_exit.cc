// Calls hot for ever. The cold functions end by jumping to it, so its exit is theirs too.
#include <cstdio>

static void nothing()
{
}

static void (*volatile may_throw)() = nothing;
static volatile long sink;

extern "C" __attribute__((noinline)) void hot(long value)
{
	may_throw();
	sink = value;
}

#define COLD(n)                                                                                    \
	extern "C" __attribute__((noinline)) void cold_##n()                                       \
	{                                                                                          \
		hot(n);                                                                            \
	}

COLD(1)
COLD(2)
COLD(3)
COLD(4)

extern "C" __attribute__((noinline)) void apart()
{
	sink = 0;
}

int main()
{
	std::puts("ready");
	std::fflush(stdout);
	try {
		for (;;)
			hot(0);
	} catch (...) {
		return 1;
	}
}
