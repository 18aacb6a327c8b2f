// Only the implementation that the IFUNC chose is the function; the other is also called by name.
// build: gcc -O2 -g $SRC -o prog
// build: gcc -O2 -g -static $SRC -o prog2
// trace: -f pick
// expect: pick calls 7
#include "safety.h"

static volatile int prefer_fast = 1;

APART int slow(int n)
{
	return n + 1;
}

APART int fast(int n)
{
	return n + 2;
}

static void *resolve(void)
{
	return prefer_fast ? fast : slow;
}

int pick(int n) __attribute__((ifunc("resolve")));

int main(void)
{
	for (int n = 0; n < 7; n++)
		printf("%d %d\n", pick(n), slow(n));
}
