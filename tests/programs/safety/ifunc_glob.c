// A glob matches an IFUNC and its resolver. The row has the IFUNC's name, and only its calls.
// build: $CC $SRC -o prog
// trace: -f 'rest*'
// expect: rest calls 5
// only: gcc
#include "safety.h"

static int chosen(void)
{
	return nap() + 1;
}

static int (*rest_resolver(void))(void)
{
	return chosen;
}

int rest(void) __attribute__((ifunc("rest_resolver")));

int main(void)
{
	for (int i = 0; i < 5; i++)
		printf("%d\n", rest());
}
