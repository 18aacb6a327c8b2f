#include "export/costs.h"

#define WAITED(kind) (COST_WAITED + (kind))

static const struct cost_kind kinds[COSTS] = {
	{ COST_CALLS, UNIT_COUNT, "calls", "Calls", "Calls" },
	{ COST_TIME, UNIT_TIME, "time", "Time", "Traced time", true },
	{ COST_SAMPLES, UNIT_COUNT, "samples", "Samples", "Samples" },
	{ COST_CPU, UNIT_TIME, "cpu", "CPU", "CPU time (estimate)", true },
	{ COST_WAIT, UNIT_TIME, "wait", "Wait", "Waiting time", true },
	{ WAITED(WAIT_PREEMPTED), UNIT_TIME, "wait_cpu", "WaitCPU", "Waiting for a CPU" },
	{ WAITED(WAIT_LOCK), UNIT_TIME, "wait_lock", "WaitLock", "Blocked on a lock" },
	{ WAITED(WAIT_IO), UNIT_TIME, "wait_io", "WaitIO", "Blocked on I/O" },
	{ WAITED(WAIT_SLEEP), UNIT_TIME, "wait_sleep", "WaitSleep", "Asleep" },
	{ WAITED(WAIT_OTHER), UNIT_TIME, "wait_other", "WaitOther", "Blocked otherwise" },
	{ COST_ALLOCATIONS, UNIT_COUNT, "alloc_objects", "Allocs", "Allocations" },
	{ COST_ALLOCATED, UNIT_BYTES, "alloc_space", "Allocated", "Allocated", true },
	{ COST_FREED, UNIT_BYTES, "freed_space", "Freed", "Freed" },
	{ COST_PEAK, UNIT_BYTES, "peak_space", "Peak", "Live at the peak", true },
	{ COST_LEAKED, UNIT_BYTES, "inuse_space", "Leaked", "Live at the end", true },
	{ COST_LEAKED_BLOCKS, UNIT_COUNT, "inuse_objects", "LeakedBlocks",
	  "Blocks live at the end" },
};

static const enum cost preferred[] = { COST_TIME, COST_ALLOCATED, COST_WAIT, COST_CPU };

const struct cost_kind *cost_kind(enum cost cost)
{
	g_assert(kinds[cost].cost == cost);
	return &kinds[cost];
}

const struct cost_kind *cost_kind_named(const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);
	for (const struct cost_kind *kind = cost_kind(COST_TIME); kind < kinds + COSTS; kind++) {
		if (!g_ascii_strcasecmp(name, kind->name) || !g_ascii_strcasecmp(name, kind->event))
			return kind;
		g_string_append_printf(names, " %s", kind->name);
	}
	fail_usage(error, "'%s' is not a cost: use one of%s", name, names->str);
	return NULL;
}

/* NULL if the run has the cost. */
static const char *missing_option(enum cost cost, const struct run *run)
{
	if (cost <= COST_TIME)
		return run->features & RUN_CALLS ? NULL : "-f";
	if (cost <= COST_CPU)
		return run->frequency ? NULL : "-F above 0";
	if (cost < COST_ALLOCATIONS)
		return run->features & RUN_WAITS ? NULL : "--waits";
	return run->features & RUN_MEMORY ? NULL : "--memory";
}

const struct cost_kind *cost_main(const struct profile *profile, const char *name)
{
	const struct cost_kind *named = name ? cost_kind_named(name, NULL) : NULL;
	if (named)
		return named;
	if (profile->total[COST_CALLS])
		return cost_kind(COST_TIME);
	for (size_t i = 0; i < G_N_ELEMENTS(preferred); i++)
		if (profile->total[preferred[i]])
			return cost_kind(preferred[i]);
	return cost_kind(profile->catalog->run.features & RUN_CALLS ? COST_TIME : COST_CPU);
}

struct cost_list cost_list(const struct profile *profile, const char *main_name)
{
	struct cost_list list = { { cost_main(profile, main_name) }, 1 };
	for (enum cost cost = COST_TIME; cost < COSTS; cost++)
		if (profile->total[cost] && cost != list.kinds[0]->cost)
			list.kinds[list.count++] = cost_kind(cost);
	return list;
}

struct cost_list costs_recorded(const struct run *run, const char *main_name)
{
	const struct cost_kind *last = main_name ? cost_kind_named(main_name, NULL) : NULL;
	for (size_t i = 0; !last && i < G_N_ELEMENTS(preferred); i++)
		if (!missing_option(preferred[i], run) || preferred[i] == COST_CPU)
			last = cost_kind(preferred[i]);
	struct cost_list list = { 0 };
	for (enum cost cost = 0; cost < COSTS; cost++)
		if (!missing_option(cost, run) && cost_kind(cost) != last)
			list.kinds[list.count++] = cost_kind(cost);
	list.kinds[list.count++] = last;
	return list;
}

enum cost cost_of_column(enum column column)
{
	switch ((int)column) {
	case COLUMN_WAIT:
		return COST_WAIT;
	case COLUMN_WAITED ... COLUMN_WAITED + WAIT_KINDS - 1:
		return WAITED(column - COLUMN_WAITED);
	case COLUMN_ALLOCATIONS:
	case COLUMN_SELF_ALLOCATIONS:
		return COST_ALLOCATIONS;
	case COLUMN_ALLOCATED:
	case COLUMN_SELF_ALLOCATED:
		return COST_ALLOCATED;
	case COLUMN_PEAK:
		return COST_PEAK;
	case COLUMN_LEAKED:
		return COST_LEAKED;
	default:
		return column_info(column)->sampled ? COST_CPU : COST_TIME;
	}
}

bool cost_check(const char *name, const struct run *run, GError **error)
{
	const struct cost_kind *kind = name ? cost_kind_named(name, NULL) : NULL;
	const char *option = kind ? missing_option(kind->cost, run) : NULL;
	return !option ||
	       fail_usage(error, "--cost %s needs a run that is recorded with %s", name, option);
}

struct quantity cost_text(const struct cost_kind *kind, double value)
{
	return unit_text(kind->unit, value);
}
