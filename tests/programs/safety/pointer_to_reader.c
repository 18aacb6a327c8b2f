// Functions that read return addresses are reached only through pointers.
// build: $CC -DLEVEL=0 -fno-omit-frame-pointer $SRC -o prog
// build: $CC -DLEVEL=1 -fno-omit-frame-pointer -Wno-frame-address $SRC -o prog2
// trace: -f jumps,calls
// expect: jumps calls 1
// expect: calls calls 1
#define _GNU_SOURCE
#include "safety.h"

#include <dlfcn.h>

#ifndef LEVEL
#define LEVEL 0
#endif

APART int knows_caller(void)
{
	Dl_info found;
	return dladdr(__builtin_return_address(LEVEL), &found) != 0;
}

static int (*volatile reader)(void) = knows_caller;

APART int jumps(void)
{
	return reader();
}

APART int calls(void)
{
	return reader() + 1;
}

int main(void)
{
	printf("%d %d\n", jumps(), calls());
}
