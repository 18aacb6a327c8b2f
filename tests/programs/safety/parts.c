// GCC splits split.part.0 off, and inlines the rest into some callers: each call counts once.
// build: gcc -O2 -g $SRC -o prog
// build: gcc -O2 -g -fno-optimize-sibling-calls $SRC -o prog2
// trace: -f split
// expect: split calls 30
#include <stdio.h>

static volatile int sink;

void split(int n)
{
	if (__builtin_expect(n < 0, 1))
		return;
	for (int i = 0; i < n % 3; i++) {
		sink += printf("%d %d\n", i, sink);
		sink ^= printf("%d %d %d\n", n, i, sink);
		sink -= printf("%d %d %d\n", sink, n, i);
		sink *= printf("%d %d %d\n", sink, i, n);
		sink |= printf("%d %d %d\n", i, i, sink);
	}
}

int main(void)
{
	void (*volatile pointer)(int) = split;
	for (volatile int n = 0; n < 10; n++) {
		pointer(n);
		pointer(-1);
		split(n);
	}
}
