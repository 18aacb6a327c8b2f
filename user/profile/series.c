#include "profile/series.h"

#include "base/order.h"

#include <stdlib.h>

#define TIMELINE_CALLS 32768
#define RESIDENT_POINTS 1024

static int by_length(const void *one, const void *other)
{
	const struct call *a = one, *b = other;
	return ORDER(b->end - b->start, a->end - a->start);
}

static int by_track_and_start(const void *one, const void *other)
{
	const struct call *a = one, *b = other;
	return ORDER(a->track, b->track) ?: ORDER(a->start, b->start) ?: ORDER(a->depth, b->depth);
}

/* No child is longer than its parent, so what stays still nests. */
static void drop_shorter_half(struct timeline *timeline)
{
	qsort(timeline->calls, timeline->count, sizeof *timeline->calls, by_length);
	const struct call *last = &timeline->calls[timeline->count / 2];
	timeline->floor = last->end - last->start + 1;
	while (last > timeline->calls && last[-1].end - last[-1].start < timeline->floor)
		last--;
	timeline->count = last - timeline->calls;
}

void timeline_add(struct timeline *timeline, const struct call *call)
{
	if (!timeline->calls)
		timeline->calls = g_new(struct call, TIMELINE_CALLS);
	timeline->calls[timeline->count++] = *call;
	if (timeline->count == TIMELINE_CALLS)
		drop_shorter_half(timeline);
}

void timeline_copy_to(const struct timeline *timeline, struct profile *profile)
{
	profile->timeline_floor = timeline->floor;
	if (!timeline->count)
		return;
	profile->timeline = g_memdup2(timeline->calls, timeline->count * sizeof *timeline->calls);
	profile->timeline_count = timeline->count;
	qsort(profile->timeline, timeline->count, sizeof *timeline->calls, by_track_and_start);
}

static struct resident_point higher(struct resident_point one, struct resident_point other)
{
	return other.bytes > one.bytes ? other : one;
}

void resident_add(struct resident_series *series, struct resident_point reading)
{
	if (!series->points)
		series->points = g_new0(struct resident_point, RESIDENT_POINTS);
	if (series->readings >> series->halvings == RESIDENT_POINTS) {
		series->count /= 2;
		series->halvings++;
		for (size_t i = 0; i < series->count; i++)
			series->points[i] =
				higher(series->points[2 * i], series->points[2 * i + 1]);
	}
	size_t at = series->readings++ >> series->halvings;
	series->points[at] = at < series->count ? higher(series->points[at], reading) : reading;
	series->count = at + 1;
	series->peak = MAX(series->peak, reading.bytes);
	series->sum += (double)reading.bytes;
}

void resident_copy_to(const struct resident_series *series, struct profile *profile)
{
	if (!series->readings)
		return;
	profile->resident = g_memdup2(series->points, series->count * sizeof *series->points);
	profile->resident_count = series->count;
	profile->resident_mean = (uint64_t)(series->sum / (double)series->readings);
	profile->resident_peak = series->peak;
}
