// Deeper than the kernel's 64 uretprobes, by mutual recursion and through a pointer.
// build: $CC $SRC -o prog
// trace: -f even,odd,blind
// timed: even 101, odd 100
// expect: blind calls 201
// method: even exits
#include "safety.h"

static volatile int sink;
int odd(int n);

APART int even(int n)
{
	sink = n ? odd(n - 1) : usleep(110000);
	return sink;
}

APART int odd(int n)
{
	sink = even(n - 1);
	return sink;
}

APART int blind(int n, void *self)
{
	sink = n ? ((int (*)(int, void *))self)(n - 1, self) : 0;
	return sink + 1;
}

int main(void)
{
	printf("%d %d\n", even(200), blind(200, blind));
}
