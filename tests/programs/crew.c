/*
 * Threads "alpha" and "beta" call stride() 100 and 200 times, and a child process 400 times.
 * Half a second later the main thread calls late(). An argument makes it call stride() that often
 * instead, or with 0 a thousand times for each byte of input.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noinline)) void leaf(void)
{
	sink++;
}

__attribute__((noinline)) void stride(void)
{
	leaf();
	sink++;
}

__attribute__((noinline)) void late(void)
{
	for (long i = 0; i < 50000000; i++)
		sink++;
}

static void strides(long count)
{
	while (count--)
		stride();
}

static void *work(void *name)
{
	prctl(PR_SET_NAME, name);
	strides(*(char *)name == 'a' ? 100 : 200);
	return NULL;
}

static void run_crew(void)
{
	pthread_t alpha, beta;
	if (!fork()) {
		strides(400);
		_exit(0);
	}
	pthread_create(&alpha, NULL, work, "alpha");
	pthread_create(&beta, NULL, work, "beta");
	pthread_join(alpha, NULL);
	pthread_join(beta, NULL);
	wait(NULL);
	usleep(500000);
	late();
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : -1;
	if (count < 0)
		run_crew();
	else
		strides(count);
	while (!count && getchar() != EOF) {
		strides(1000);
		puts("done");
		(void)fflush(stdout);
	}
	return 0;
}
