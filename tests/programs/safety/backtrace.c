// A backtrace stops at a uretprobe. Here it is taken in a callback, or beside a signal handler.
// build: $CC $SRC -o prog
// build: $CC -DHANDLER $SRC -o prog2
// trace: -f middle
// expect: middle calls 1
// method: middle exits
#include "safety.h"

#include <execinfo.h>
#include <signal.h>

APART int depth(void)
{
	void *frames[32];
	return backtrace(frames, 32) + 1;
}

APART int middle(int (*callback)(void))
{
	return callback() + 1;
}

int main(void)
{
#ifdef HANDLER
	signal(SIGPIPE, SIG_IGN);
#endif
	printf("%d\n", middle(depth));
}
