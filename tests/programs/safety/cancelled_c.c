// In C built with -fexceptions, a clean-up handler runs only if the unwinder gets to its frame.
// build: $CC -pthread -fexceptions $SRC -o prog
// trace: -f leave
// expect: leave calls 1
// method: leave exits
#include "safety.h"

#include <pthread.h>

APART int leave(int n)
{
	if (n)
		pthread_exit(NULL);
	return nap() + 1;
}

static void clean_up(void *text)
{
	puts(text);
}

static void *worker(void *unused)
{
	pthread_cleanup_push(clean_up, "cleaned up");
	leave(1);
	pthread_cleanup_pop(0);
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	puts("joined");
}
