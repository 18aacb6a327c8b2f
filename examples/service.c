/*
 * What `make demo` profiles: a small lookup service with a client of its own. Two workers
 * answer requests through a cache, and a miss waits for a pretended database.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORKERS 2
#define CACHE_SLOTS 256
#define ROWS 512
/* Stands in for the size of real functions, which are too large to inline. */
#define FUNCTION __attribute__((noinline))

struct worker {
	unsigned seed;
	uint32_t cached_keys[CACHE_SLOTS];
	int rows[ROWS];
	char page[ROWS * 24];
};

FUNCTION uint32_t parse_request(const char *request)
{
	uint32_t key = 2166136261U;
	for (; *request; request++)
		key = (key ^ (unsigned char)*request) * 16777619U;
	return key;
}

FUNCTION void query_database(struct worker *worker, uint32_t key)
{
	usleep(1000 + key % 3000);
	worker->cached_keys[key % CACHE_SLOTS] = key;
}

static int compare_rows(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

FUNCTION void fetch_rows(struct worker *worker, uint32_t key)
{
	if (worker->cached_keys[key % CACHE_SLOTS] != key)
		query_database(worker, key);
	for (int i = 0; i < ROWS; i++)
		worker->rows[i] = rand_r(&key) % 100000;
	qsort(worker->rows, ROWS, sizeof *worker->rows, compare_rows);
}

FUNCTION size_t render_page(struct worker *worker)
{
	size_t length = 0;
	for (int i = 0; i < ROWS; i++)
		length += snprintf(worker->page + length, sizeof worker->page - length,
				   "<li>%d</li>\n", worker->rows[i]);
	return length;
}

FUNCTION size_t handle_request(struct worker *worker, const char *request)
{
	fetch_rows(worker, parse_request(request));
	return render_page(worker) + 1;
}

static void *serve(void *argument)
{
	struct worker *worker = argument;
	char request[32];
	do {
		usleep(500);
		snprintf(request, sizeof request, "GET /word/%d", rand_r(&worker->seed) % 120);
	} while (handle_request(worker, request));
	return NULL;
}

int main(void)
{
	static struct worker workers[WORKERS];
	for (unsigned i = 0; i < WORKERS; i++) {
		pthread_t thread;
		workers[i].seed = i;
		if (pthread_create(&thread, NULL, serve, &workers[i]))
			return 1;
	}
	printf("%d\n", getpid());
	fflush(stdout);
	/* It runs until its input is closed, so it cannot outlive whoever started it. */
	while (getchar() != EOF)
		;
	return 0;
}
