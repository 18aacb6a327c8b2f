/* tree CALLS THREADS: makes that many calls in all, four deep, and ends. */
#include "workload.h"

#include <pthread.h>

#define CALLS_A_REQUEST 10
#define MOST_THREADS 64

TRACED long step_hash(long value)
{
	KEEP(value);
	return value * 31 + 7;
}

TRACED long step_compare(long value)
{
	return step_hash(value) < step_hash(value + 1);
}

TRACED long step_search(long value)
{
	return step_compare(value) + step_compare(value + 2) + step_hash(value);
}

TRACED long step_request(long value)
{
	return step_search(value) + step_hash(value + 3);
}

static void *make_requests(void *count)
{
	for (long i = 0; i < *(long *)count; i++)
		KEEP(step_request(i));
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	if (threads < 1 || threads > MOST_THREADS)
		return 2;
	long each = strtol(argv[1], NULL, 10) / CALLS_A_REQUEST / threads;
	pthread_t started[MOST_THREADS];
	for (long i = 0; i < threads; i++)
		pthread_create(&started[i], NULL, make_requests, &each);
	for (long i = 0; i < threads; i++)
		pthread_join(started[i], NULL);
	return 0;
}
