/*
 * Answers each line of input, "ORDER COUNT", with a line. Each order calls a known set of functions
 * a known number of times.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if defined __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

static volatile long sink;

KEPT void leaf(void)
{
	sink++;
}

KEPT void branch(void)
{
	leaf();
	leaf();
	sink++;
}

KEPT void job_flood(long count)
{
	for (long i = 0; i < count; i++)
		branch();
}

KEPT void job_sleep(long milliseconds)
{
	usleep(milliseconds * 1000);
	sink++;
}

KEPT void job_hang(long unused)
{
	puts("hanging");
	pause();
	sink++;
}

/* The recursion goes through a pointer, so no reading of the code can foresee it. */
void job_descend(long depth);
static void (*volatile next_step)(long) = job_descend;

KEPT void job_descend(long depth)
{
	if (depth > 1)
		next_step(depth - 1);
	sink++;
}

static void *flood(void *count)
{
	job_flood(*(long *)count);
	return NULL;
}

KEPT void job_threads(long count)
{
	pthread_t threads[8];
	for (size_t i = 0; i < 8; i++)
		pthread_create(&threads[i], NULL, flood, &count);
	for (size_t i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
}

int main(void)
{
	static const struct {
		const char *name;
		void (*run)(long);
	} jobs[] = { { "flood ", job_flood },
		     { "sleep ", job_sleep },
		     { "hang ", job_hang },
		     { "descend ", job_descend },
		     { "threads ", job_threads } };
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	for (char line[100]; fgets(line, sizeof line, stdin);) {
		for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
			if (!strncmp(line, jobs[i].name, strlen(jobs[i].name)))
				jobs[i].run(strtol(line + strlen(jobs[i].name), NULL, 10));
		puts("done");
	}
}
