#include "record/closers.h"

#include <glib.h>
#include <unistd.h>

#define MOST_THREADS 128

struct closers {
	GThreadPool *threads;
	GMutex lock;
	GCond progress;
	GQueue jobs;
	uint64_t added, closed;
};

struct job {
	int link;
	uint64_t turn;
	gint64 latest_start; /* as g_get_monotonic_time() */
};

static void close_next(gpointer data, gpointer unused)
{
	struct closers *closers = data;
	g_mutex_lock(&closers->lock);
	g_autofree struct job *job = g_queue_pop_head(&closers->jobs);
	if (!job)
		return g_mutex_unlock(&closers->lock);
	while (closers->closed < job->turn &&
	       g_cond_wait_until(&closers->progress, &closers->lock, job->latest_start))
		continue;
	g_mutex_unlock(&closers->lock);

	close(job->link);

	g_mutex_lock(&closers->lock);
	closers->closed++;
	g_cond_broadcast(&closers->progress);
	g_mutex_unlock(&closers->lock);
}

struct closers *closers_create(void)
{
	struct closers *closers = g_new0(struct closers, 1);
	closers->threads = g_thread_pool_new(close_next, NULL, MOST_THREADS, FALSE, NULL);
	g_mutex_init(&closers->lock);
	g_cond_init(&closers->progress);
	return closers;
}

void closers_destroy(struct closers *closers)
{
	closers_wait(closers, 0);
	g_thread_pool_free(closers->threads, TRUE, TRUE);
	g_mutex_clear(&closers->lock);
	g_cond_clear(&closers->progress);
	g_free(closers);
}

void closers_add(struct closers *closers, int link, uint64_t patience)
{
	struct job job = { link, closers->added++,
			   g_get_monotonic_time() + (gint64)(patience / 1000) };
	g_mutex_lock(&closers->lock);
	g_queue_push_tail(&closers->jobs, g_memdup2(&job, sizeof job));
	g_mutex_unlock(&closers->lock);
	g_autoptr(GError) no_thread = NULL;
	if (!g_thread_pool_push(closers->threads, closers, &no_thread))
		close_next(closers, NULL);
}

void closers_wait(struct closers *closers, size_t left_open)
{
	g_mutex_lock(&closers->lock);
	while (closers->added - closers->closed > left_open)
		g_cond_wait(&closers->progress, &closers->lock);
	g_mutex_unlock(&closers->lock);
}
