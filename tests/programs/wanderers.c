/* wanderers CALLS: four threads each call outer that often, and change CPU inside some calls. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define THREADS 4

static cpu_set_t allowed;
static volatile long sink;

__attribute__((noinline)) void inner(long round)
{
	sink += round;
}

static void move_to_next_cpu(void)
{
	int cpu = sched_getcpu();
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof one, &one);
}

__attribute__((noinline)) void outer(long round)
{
	inner(round);
	if (round % 16 == 0)
		move_to_next_cpu();
	inner(round);
	sink++;
}

static void *wander(void *calls)
{
	for (long round = 0; round < *(long *)calls; round++)
		outer(round);
	return NULL;
}

int main(int argc, char **argv)
{
	long calls = strtol(argv[1], NULL, 10);
	sched_getaffinity(0, sizeof allowed, &allowed);
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, wander, &calls);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
