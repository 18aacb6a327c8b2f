// A traced call in a handler, on a signal stack that lies above the thread's own, while another
// traced call is pending. With uretprobes, the kernel would drop the pending one as dead.
// build: $CC -pthread $SRC -o prog
// trace: -f interrupted,in_handler
// timed: interrupted 5, in_handler 5
// method: in_handler exits
#include "safety.h"

#include <pthread.h>
#include <signal.h>

APART int in_handler(void)
{
	return nap() + 1;
}

static void on_signal(int number)
{
	in_handler();
}

APART int interrupted(void)
{
	return raise(SIGUSR1) + 1;
}

static void *worker(void *high_memory)
{
	sigaltstack(&(stack_t){ .ss_sp = high_memory, .ss_size = 65536 }, NULL);
	for (int i = 0; i < 5; i++)
		printf("%d\n", interrupted());
	return NULL;
}

int main(void)
{
	char on_main_stack[65536];
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	sigaction(SIGUSR1, &action, NULL);
	pthread_t thread;
	pthread_create(&thread, NULL, worker, on_main_stack);
	pthread_join(thread, NULL);
}
