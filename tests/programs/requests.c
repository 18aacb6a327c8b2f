/* Serves 1,000 requests. Request 613 finds the cache locked, for 300 ms, by another thread. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t refresh_wanted, refresh_begun;
static volatile unsigned long digest;

static void *refresh_cache(void *unused)
{
	sem_wait(&refresh_wanted);
	pthread_mutex_lock(&cache_lock);
	sem_post(&refresh_begun);
	usleep(300000);
	pthread_mutex_unlock(&cache_lock);
	return unused;
}

__attribute__((noipa)) void parse(int id)
{
	for (int i = 0; i < 50000; i++)
		digest += id;
}

__attribute__((noipa)) int look_up(int id)
{
	pthread_mutex_lock(&cache_lock);
	digest += id;
	pthread_mutex_unlock(&cache_lock);
	return id % 7;
}

__attribute__((noipa)) int handle(int id)
{
	parse(id);
	return look_up(id) + 200;
}

int main(void)
{
	pthread_t refresher;
	sem_init(&refresh_wanted, 0, 0);
	sem_init(&refresh_begun, 0, 0);
	pthread_create(&refresher, NULL, refresh_cache, NULL);
	for (int id = 0; id < 1000; id++) {
		if (id == 613) {
			sem_post(&refresh_wanted);
			sem_wait(&refresh_begun);
		}
		handle(id);
	}
	pthread_join(refresher, NULL);
	puts("served");
}
