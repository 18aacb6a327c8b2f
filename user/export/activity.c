#include "export/activity.h"

#define FIRST_BIN_BITS 22

struct activity *activity_create(void)
{
	struct activity *activity = g_new0(struct activity, 1);
	activity->bin_bits = FIRST_BIN_BITS;
	activity->tracks = g_ptr_array_new_with_free_func(g_free);
	return activity;
}

void activity_destroy(struct activity *activity)
{
	g_ptr_array_unref(activity->tracks);
	g_free(activity);
}

static void widen_bins(struct activity *activity)
{
	activity->bin_bits++;
	for (unsigned track = 0; track < activity->tracks->len; track++) {
		uint32_t *bins = activity->tracks->pdata[track];
		for (unsigned i = 0; bins && i < ACTIVITY_BINS; i++)
			bins[i] = i < ACTIVITY_BINS / 2 ? bins[2 * i] + bins[2 * i + 1] : 0;
	}
}

static void add_sample(struct activity *activity, const struct event *event)
{
	uint64_t elapsed = MAX(event->time, activity->begin) - activity->begin;
	while (elapsed >> activity->bin_bits >= ACTIVITY_BINS)
		widen_bins(activity);
	if (event->track >= activity->tracks->len)
		g_ptr_array_set_size(activity->tracks, (int)event->track + 1);
	if (!activity->tracks->pdata[event->track])
		activity->tracks->pdata[event->track] = g_new0(uint32_t, ACTIVITY_BINS);
	uint32_t *bins = activity->tracks->pdata[event->track];
	bins[elapsed >> activity->bin_bits]++;
}

void activity_consume(struct activity *activity, const struct event *events, size_t count)
{
	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EVENT_BEGIN)
			activity->begin = event->time;
		else if (event->kind == EVENT_SAMPLE && !(event->flags & SAMPLE_IN_PROBE))
			add_sample(activity, event);
	}
}
