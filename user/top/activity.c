#include "top/activity.h"

#include "base/system.h"

#include <string.h>

struct function_activity *activity_of(struct activity *activity, uint32_t function)
{
	return keyed_get(&activity->functions, struct function_activity, function);
}

static void call_ended(void *self, const struct call *call, const char *arguments, const char *result)
{
	if (call->exit <= EXIT_UNWOUND && !call->continued)
		histogram_add(&activity_of(self, call->function)->recent, call->duration);
}

static void clear_function(void *element)
{
	histogram_clear(&((struct function_activity *)element)->recent);
}

struct activity *activity_create(const struct catalog *catalog, bool raw)
{
	struct activity *activity = g_new0(struct activity, 1);
	activity->collector = collector_create(
		catalog, (struct collector_options){ .raw = raw, .observer = { call_ended, activity } });
	activity->profile = collector_profile(activity->collector);
	activity->functions = keyed_of(struct function_activity);
	g_array_set_clear_func(activity->functions.records, clear_function);
	return activity;
}

void activity_destroy(struct activity *activity)
{
	if (!activity)
		return;
	profile_destroy(activity->profile);
	collector_destroy(activity->collector);
	keyed_clear(&activity->functions);
	g_free(activity);
}

void activity_consume(struct activity *activity, const struct event *events, size_t count)
{
	collector_consume(activity->collector, events, count);
	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EVENT_BEGIN)
			activity->updated = event->time;
		if (event->kind != EVENT_PROBES)
			continue;
		struct function_activity *function = activity_of(activity, event->probes.function);
		function->traced = event->flags == PROBES_ADDED;
		function->switched = true;
	}
}

/* An open call's time is provisional, so a total can fall back a little. */
static double rate_of(uint64_t total, uint64_t before, double seconds)
{
	return total > before ? (double)(total - before) / seconds : 0;
}

static void update_function(struct function_activity *function, const struct function_profile *row,
			    double seconds)
{
	const uint64_t totals[RATES] = { [RATE_SELF_CPU] = row->self[COST_CPU],
					 [RATE_CPU] = row->total[COST_CPU],
					 [RATE_TIME] = row->total[COST_TIME],
					 [RATE_CALLS] = row->total[COST_CALLS] };
	for (int rate = 0; rate < RATES; rate++) {
		function->rates[rate] = rate_of(totals[rate], function->totals[rate], seconds);
		function->totals[rate] = totals[rate];
	}
	if (!function->switched)
		function->traced = row->traced;
	memmove(function->history, function->history + 1,
		sizeof function->history - sizeof *function->history);
	function->history[HISTORY_SECONDS - 1] =
		(float)function->rates[function->traced ? RATE_TIME : RATE_CPU];
	if (!function->recent.count)
		return;
	function->timed = true;
	function->p50 = histogram_percentile(&function->recent, 50);
	function->p99 = histogram_percentile(&function->recent, 99);
	histogram_clear(&function->recent);
}

void activity_update(struct activity *activity, uint64_t now)
{
	double seconds = (double)MAX(now - activity->updated, 1) / SECOND;
	activity->updated = now;
	uint64_t cpu = activity->profile->total[COST_CPU];
	profile_destroy(activity->profile);
	const struct profile *profile = activity->profile = collector_profile(activity->collector);
	activity->cpu_rate = rate_of(profile->total[COST_CPU], cpu, seconds);
	for (uint32_t i = 0; i < profile->function_count; i++)
		update_function(activity_of(activity, profile->functions[i].function),
				&profile->functions[i], seconds);
}
