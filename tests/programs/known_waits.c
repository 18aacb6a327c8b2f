/*
 * Computes, sleeps, and waits for a lock and for a pipe, and prints how many ns each took by its
 * own clocks. With "hang" it waits for ever instead; with "fork" a child does the work.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int to_main[2];
static volatile long sink;

static long now(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Inside the function, as reading the CPU clock is a likely place to be preempted. */
#define TIMED(statement)                                                                           \
	do {                                                                                       \
		long wall = now(CLOCK_MONOTONIC), cpu = now(CLOCK_THREAD_CPUTIME_ID);              \
		statement;                                                                         \
		cpu = now(CLOCK_THREAD_CPUTIME_ID) - cpu;                                          \
		printf("%s %ld %ld\n", __func__, now(CLOCK_MONOTONIC) - wall, cpu);                \
	} while (0)

static void burn(void)
{
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + 200000000;
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 100000; i++)
			sink++;
}

KEPT void compute(void)
{
	TIMED(burn());
}

KEPT void doze(void)
{
	TIMED(for (int i = 0; i < 30; i++) usleep(10000));
}

KEPT void contend(void)
{
	TIMED(pthread_mutex_lock(&lock));
	pthread_mutex_unlock(&lock);
	sink++;
}

KEPT void receive(void)
{
	char byte;
	TIMED(sink += read(to_main[0], &byte, 1));
}

static void *rival(void *unused)
{
	pthread_mutex_lock(&lock);
	sink += write(to_main[1], "", 1);
	usleep(400000);
	pthread_mutex_unlock(&lock);
	usleep(250000);
	sink += write(to_main[1], "", 1);
	return unused;
}

KEPT void hang(void)
{
	puts("ready");
	(void)fflush(stdout);
	pthread_mutex_lock(&lock);
	contend();
	sink++;
}

int main(int count, char **words)
{
	if (count > 1 && !strcmp(words[1], "hang"))
		hang();
	if (count > 1 && fork())
		return wait(NULL) < 0;
	compute();
	doze();
	pthread_t thread;
	char byte;
	if (pipe(to_main) || pthread_create(&thread, NULL, rival, NULL) ||
	    read(to_main[0], &byte, 1) != 1)
		return 1;
	contend();
	receive();
	return pthread_join(thread, NULL);
}
