// Frames are left by longjmp, by siglongjmp from a handler, and by the compiler's own longjmp.
// build: $CC $SRC -o prog
// build: $CC -static $SRC -o prog2
// build: $CC -D_FORTIFY_SOURCE=2 -Wno-cpp -DBUILTIN $SRC -o prog3
// trace: -f outer,inner,guarded
// timed: outer 9, inner 9, guarded 9
#include "safety.h"

#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recovery;
static void *builtin_recovery[5];

static void on_signal(int number)
{
	siglongjmp(recovery, 1);
}

APART int inner(int n)
{
	nap();
	if (n % 3 == 0)
		siglongjmp(recovery, 1);
#if defined BUILTIN && defined __x86_64__
	if (n % 3 == 1)
		__builtin_longjmp(builtin_recovery, 1);
#endif
	return raise(SIGUSR1) + 1;
}

APART int outer(int n)
{
	return inner(n) + 1;
}

APART int guarded(int n)
{
#if defined BUILTIN && defined __x86_64__
	if (__builtin_setjmp(builtin_recovery))
		return -2;
#endif
	return sigsetjmp(recovery, 1) ? -1 : outer(n) + !builtin_recovery[0];
}

int main(void)
{
	signal(SIGUSR1, on_signal);
	for (int n = 0; n < 9; n++)
		printf("%d\n", guarded(n));
}
