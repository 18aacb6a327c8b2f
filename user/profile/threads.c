#include "profile/threads.h"

#include "profile/keyed.h"

struct thread_profiles {
	const struct catalog *catalog;
	struct collector_options options;
	struct keyed threads; /* (pid, tid) -> struct thread_profile */
	struct event begin;
};

struct thread_profiles *thread_profiles_create(const struct catalog *catalog,
					       const struct collector *whole, bool raw)
{
	struct thread_profiles *threads = g_new(struct thread_profiles, 1);
	*threads = (struct thread_profiles){ catalog,
					     { .raw = raw, .sees_no_frees = true, .whole = whole },
					     keyed_of(struct thread_profile) };
	return threads;
}

const struct thread_profile *thread_profiles_list(const struct thread_profiles *threads,
						  uint32_t *count)
{
	*count = keyed_count(&threads->threads);
	return (const void *)threads->threads.records->data;
}

void thread_profiles_destroy(struct thread_profiles *threads)
{
	if (!threads)
		return;
	for (uint32_t i = 0; i < keyed_count(&threads->threads); i++)
		collector_destroy(keyed_at(&threads->threads, struct thread_profile, i)->collector);
	keyed_clear(&threads->threads);
	g_free(threads);
}

static struct collector *collector_of(struct thread_profiles *threads, uint32_t track)
{
	const struct track *ids = catalog_track(threads->catalog, track);
	struct thread_profile *thread =
		keyed_get(&threads->threads, struct thread_profile, id_pair(ids->pid, ids->tid));
	if (!thread->collector) {
		thread->track = track;
		thread->collector = collector_create(threads->catalog, threads->options);
		collector_consume(thread->collector, &threads->begin, 1);
	}
	return thread->collector;
}

void thread_profiles_consume(struct thread_profiles *threads, const struct event *events,
			     size_t count)
{
	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EVENT_BEGIN)
			threads->begin = *event;
		else if (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT ||
			 event->kind == EVENT_SAMPLE || event->kind == EVENT_WAIT ||
			 event->kind == EVENT_ALLOCATE)
			collector_consume(collector_of(threads, event->track), event, 1);
	}
}
