/* crowd THREADS CALLS: that many threads, all at once, each call work() that many times. */
#include <pthread.h>
#include <stdlib.h>

struct crowd {
	pthread_barrier_t start;
	long calls;
};

__attribute__((noinline)) void work(volatile long *count)
{
	++*count;
}

static void *run(void *data)
{
	struct crowd *crowd = data;
	pthread_barrier_wait(&crowd->start);
	for (volatile long count = 0; count < crowd->calls;)
		work(&count);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = strtol(argv[1], NULL, 10);
	struct crowd crowd = { .calls = strtol(argv[2], NULL, 10) };
	pthread_t *threads = calloc(count, sizeof *threads);
	pthread_barrier_init(&crowd.start, NULL, count);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, &crowd);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}
