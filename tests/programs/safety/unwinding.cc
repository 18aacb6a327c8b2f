// Exceptions and cancellation cross C++ frames, a frame with no handler, and libc's qsort.
// build: $CXX -pthread $SRC -o prog
// build: $CXX -pthread -static-libstdc++ -static-libgcc $SRC -o prog2
// trace: -f thrower,passer,cleaner,catcher,comparer,qsort,blocker,leaf
// timed: thrower 12, passer 12, cleaner 12, catcher 12, comparer 3, qsort 3
// expect: blocker calls 1
// expect: leaf calls 25
// method: leaf uretprobe, passer exits, blocker exits
#include "safety.h"

#include <cstdlib>
#include <pthread.h>
#include <semaphore.h>
#include <stdexcept>

APART int leaf(int n)
{
	return n * 3 + 1;
}

struct Guard {
	int n;
	~Guard()
	{
		printf("released %d\n", leaf(n));
	}
};

APART int thrower(int n)
{
	if (nap() + n % 2)
		throw std::runtime_error("odd");
	return n;
}

APART int passer(int n)
{
	return thrower(n) + 1;
}

APART int cleaner(int n)
{
	Guard guard{ n };
	return passer(n);
}

APART int catcher(int n)
{
	try {
		return cleaner(n);
	} catch (const std::exception &) {
		return nap();
	}
}

APART int comparer(const void *, const void *)
{
	throw nap();
}

static sem_t started;

APART int blocker()
{
	sem_post(&started);
	return pause() + 1;
}

static void *worker(void *)
{
	Guard guard{ 99 };
	blocker();
	return nullptr;
}

int main()
{
	for (int n = 0; n < 12; n++)
		printf("%d\n", leaf(catcher(n)));
	for (int n = 0; n < 3; n++) {
		int pair[2] = { 2, 1 };
		try {
			qsort(pair, 2, sizeof *pair, comparer);
		} catch (int) {
			puts("caught");
		}
	}
	pthread_t thread;
	sem_init(&started, 0, 0);
	pthread_create(&thread, nullptr, worker, nullptr);
	sem_wait(&started);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
}
