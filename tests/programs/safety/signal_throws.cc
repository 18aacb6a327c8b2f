// A signal handler throws, and the exception crosses a function that calls nothing.
// build: $CXX -fnon-call-exceptions $SRC -o prog
// trace: -f fetch
// expect: fetch calls 6
// method: fetch exits
// only: gcc
#include "safety.h"

#include <csignal>

APART int fetch(const volatile int *from)
{
	return *from + 1;
}

static void on_fault(int)
{
	throw 7;
}

int main()
{
	struct sigaction action = {};
	action.sa_handler = on_fault;
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	for (int n = 0; n < 6; n++) {
		try {
			printf("%d\n", fetch(n % 2 ? &n : nullptr));
		} catch (int) {
			puts("fault");
		}
	}
}
