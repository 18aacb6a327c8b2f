// A handler that takes a backtrace and returns is no crash report: the program goes on with it.
// build: $CC $SRC -o prog
// trace: -f interrupted
// timed: interrupted 1
#include "safety.h"

#include <execinfo.h>
#include <signal.h>

static volatile int depth;

static void on_signal(int number)
{
	void *frames[32];
	depth = backtrace(frames, 32); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

APART int interrupted(void)
{
	return raise(SIGUSR1) + nap();
}

int main(void)
{
	signal(SIGUSR1, on_signal);
	interrupted();
	printf("%d\n", depth);
}
