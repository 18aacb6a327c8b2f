/* Each request computes for 5 ms, sleeps for 3 ms and waits 2 ms for a lock. */
#include "workload.h"

#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, taken;
static uint64_t release_at;

static void sleep_until(uint64_t moment)
{
	struct timespec time = { moment / 1000000000, moment % 1000000000 };
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void *hold_lock(void *unused)
{
	while (!sem_wait(&wanted)) {
		pthread_mutex_lock(&lock);
		sem_post(&taken);
		sleep_until(release_at);
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

TRACED void request(void)
{
	uint64_t began = now();
	release_at = began + 10000000;
	sem_post(&wanted);
	while (now() < began + 5000000)
		;
	sleep_until(began + 8000000);
	sem_wait(&taken);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

static void work(long count)
{
	for (long i = 0; i < count; i++)
		request();
}

int main(void)
{
	pthread_t holder;
	sem_init(&wanted, 0, 0);
	sem_init(&taken, 0, 0);
	return pthread_create(&holder, NULL, hold_lock, NULL) ? 1 : serve(work);
}
