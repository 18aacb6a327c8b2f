#include "top/live.h"

#include "base/system.h"

#include <string.h>

struct live_function *live_function(struct live *live, uint32_t function)
{
	return keyed_get(&live->functions, struct live_function, function);
}

static void call_ended(void *self, const struct call *call, const char *arguments,
		       const char *result)
{
	if (call->exit <= EXIT_UNWOUND && !call->continued)
		histogram_add(&live_function(self, call->function)->recent, call->duration);
}

static void clear_function(void *element)
{
	histogram_clear(&((struct live_function *)element)->recent);
}

struct live *live_create(const struct catalog *catalog, bool raw)
{
	struct live *live = g_new0(struct live, 1);
	live->collector = collector_create(
		catalog,
		(struct collector_options){ .raw = raw, .observer = { call_ended, live } });
	live->profile = collector_profile(live->collector);
	live->functions = keyed_of(struct live_function);
	g_array_set_clear_func(live->functions.records, clear_function);
	return live;
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	profile_destroy(live->profile);
	collector_destroy(live->collector);
	keyed_clear(&live->functions);
	g_free(live);
}

void live_consume(struct live *live, const struct event *events, size_t count)
{
	collector_consume(live->collector, events, count);
	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EVENT_BEGIN)
			live->updated = event->time;
		if (event->kind != EVENT_PROBES)
			continue;
		struct live_function *function = live_function(live, event->probes.function);
		function->traced = event->flags == PROBES_ADDED;
		function->switched = true;
	}
}

/* An open call's time is provisional, so a total can fall back a little. */
static double rate_of(uint64_t total, uint64_t before, double seconds)
{
	return total > before ? (double)(total - before) / seconds : 0;
}

static void update_function(struct live_function *function, const struct function_profile *row,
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

void live_update(struct live *live, uint64_t now)
{
	double seconds = (double)MAX(now - live->updated, 1) / SECOND;
	live->updated = now;
	uint64_t cpu = live->profile->total[COST_CPU];
	profile_destroy(live->profile);
	const struct profile *profile = live->profile = collector_profile(live->collector);
	live->cpu_rate = rate_of(profile->total[COST_CPU], cpu, seconds);
	for (uint32_t i = 0; i < profile->function_count; i++)
		update_function(live_function(live, profile->functions[i].function),
				&profile->functions[i], seconds);
}
