#include "profile/columns.h"

#include "base/order.h"

#include <string.h>

static const struct column_info columns[] = {
	[COLUMN_CALLS] = { "calls", "CALLS", UNIT_COUNT },
	[COLUMN_TOTAL] = { "total_ns", "TOTAL", UNIT_TIME },
	[COLUMN_SELF] = { "self_ns", "SELF", UNIT_TIME },
	[COLUMN_MIN] = { "min_ns", "MIN", UNIT_TIME },
	[COLUMN_P50] = { "p50_ns", "P50", UNIT_TIME },
	[COLUMN_P90] = { "p90_ns", "P90", UNIT_TIME },
	[COLUMN_P99] = { "p99_ns", "P99", UNIT_TIME },
	[COLUMN_MAX] = { "max_ns", "MAX", UNIT_TIME },
	[COLUMN_WAIT] = { "wait_ns", "WAIT", UNIT_TIME },
	[COLUMN_SAMPLES] = { "samples", "SAMPLES", UNIT_COUNT, true },
	[COLUMN_SELF_SAMPLES] = { "self_samples", "SAMPLES", UNIT_COUNT, true },
	[COLUMN_ALLOCATIONS] = { "alloc_count", "ALLOCS", UNIT_COUNT },
	[COLUMN_ALLOCATED] = { "alloc_bytes", "BYTES", UNIT_BYTES },
	[COLUMN_MEAN] = { "mean_ns", "MEAN", UNIT_TIME },
	[COLUMN_UNFINISHED] = { "unfinished", "OPEN", UNIT_COUNT },
	[COLUMN_TRACED] = { "traced_ns", "TRACED", UNIT_TIME },
	[COLUMN_CPU] = { "cpu_ns", "~CPU", UNIT_TIME, true },
	[COLUMN_SELF_CPU] = { "self_cpu_ns", "~SELF CPU", UNIT_TIME, true },
	[COLUMN_RUNNING] = { "running_ns", "RUNNING", UNIT_TIME },
	[COLUMN_WAITED + WAIT_PREEMPTED] = { "runnable_ns", "RUNNABLE", UNIT_TIME },
	[COLUMN_WAITED + WAIT_LOCK] = { "lock_ns", "LOCK", UNIT_TIME },
	[COLUMN_WAITED + WAIT_IO] = { "io_ns", "I/O", UNIT_TIME },
	[COLUMN_WAITED + WAIT_SLEEP] = { "sleep_ns", "SLEEP", UNIT_TIME },
	[COLUMN_WAITED + WAIT_OTHER] = { "other_wait_ns", "OTHER", UNIT_TIME },
	[COLUMN_SELF_ALLOCATIONS] = { "self_alloc_count", "SELF ALLOCS", UNIT_COUNT },
	[COLUMN_SELF_ALLOCATED] = { "self_alloc_bytes", "SELF BYTES", UNIT_BYTES },
	[COLUMN_PEAK] = { "peak_bytes", "AT PEAK", UNIT_BYTES },
	[COLUMN_LEAKED] = { "leaked_bytes", "AT END", UNIT_BYTES },
	[COLUMN_NAME] = { "name", "FUNCTION" },
};

struct quantity unit_text(enum unit unit, double value)
{
	if (unit == UNIT_COUNT)
		return text_count(value);
	return unit == UNIT_TIME ? text_duration(value) : text_bytes(value);
}

const struct column_info *column_info(enum column column)
{
	return &columns[column];
}

bool column_parse(const char *text, enum column *column, GError **error)
{
	static const char *const synonyms[][2] = {
		{ "cumulative", "total" },   { "cumtime", "total" }, { "time", "total" },
		{ "tottime", "self" },	     { "ncalls", "calls" },  { "count", "calls" },
		{ "avg", "mean" },	     { "median", "p50" },    { "function", "name" },
		{ "memory", "alloc_bytes" },
	};
	g_autofree char *typed = g_strdelimit(g_strstrip(g_ascii_strdown(text, -1)), "- ", '_');
	const char *name = typed;
	for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
		if (!strcmp(typed, synonyms[i][0]))
			name = synonyms[i][1];
	g_autofree char *timed = g_strconcat(name, "_ns", NULL);
	for (*column = 0; *column <= COLUMN_NAME; ++*column)
		if (!strcmp(name, columns[*column].name) || !strcmp(timed, columns[*column].name))
			return true;
	return fail_usage(error,
			  "'%s' is not a column: use calls, total, self, mean, min, p50, p90, p99, "
			  "max, wait, samples, self_samples, alloc_count, alloc_bytes or another "
			  "column of the CSV",
			  text);
}

/* A function whose exits cannot be probed has calls, but no time. */
static bool is_timed(const struct function_profile *row)
{
	return row->traced && (row->total[COST_TIME] || !row->ends[EXIT_UNKNOWN]);
}

/* A traced function's waits are those inside its calls, so that they are a part of its time. */
static uint64_t waited(const struct function_profile *row, int first_kind, int end_kind)
{
	uint64_t sum = 0;
	for (int kind = first_kind; kind < end_kind; kind++)
		sum += is_timed(row) ? row->waited[kind] : row->total[COST_WAITED + kind];
	return sum;
}

static bool is_measured(const struct run *run, const struct function_profile *row,
			enum column column)
{
	if (columns[column].sampled)
		return run->frequency;
	if (column == COLUMN_WAIT ||
	    (column >= COLUMN_WAITED && column < COLUMN_WAITED + WAIT_KINDS))
		return run->features & RUN_WAITS;
	switch (column) {
	case COLUMN_CALLS:
	case COLUMN_UNFINISHED:
	case COLUMN_TRACED:
		return row->traced;
	case COLUMN_TOTAL:
	case COLUMN_SELF:
		return is_timed(row);
	case COLUMN_MIN ... COLUMN_MAX:
	case COLUMN_MEAN:
		return row->durations->count;
	case COLUMN_RUNNING:
		return run->features & RUN_WAITS && is_timed(row);
	case COLUMN_NAME:
		return false;
	default:
		return run->features & RUN_MEMORY;
	}
}

static uint64_t figure(const struct function_profile *row, enum column column)
{
	const struct histogram *durations = row->durations;
	switch (column) {
	case COLUMN_CALLS:
		return row->total[COST_CALLS];
	case COLUMN_TOTAL:
		return row->total[COST_TIME];
	case COLUMN_SELF:
		return row->self[COST_TIME];
	case COLUMN_MIN:
		return durations->min;
	case COLUMN_P50:
		return histogram_percentile(durations, 50);
	case COLUMN_P90:
		return histogram_percentile(durations, 90);
	case COLUMN_P99:
		return histogram_percentile(durations, 99);
	case COLUMN_MAX:
		return durations->max;
	case COLUMN_MEAN:
		return durations->sum / durations->count;
	case COLUMN_UNFINISHED:
		return row->ends[EXIT_UNFINISHED];
	case COLUMN_TRACED:
		return row->traced_for;
	case COLUMN_SAMPLES:
		return row->total[COST_SAMPLES];
	case COLUMN_SELF_SAMPLES:
		return row->self[COST_SAMPLES];
	case COLUMN_CPU:
		return row->total[COST_CPU];
	case COLUMN_SELF_CPU:
		return row->self[COST_CPU];
	case COLUMN_ALLOCATIONS:
		return row->total[COST_ALLOCATIONS];
	case COLUMN_ALLOCATED:
		return row->total[COST_ALLOCATED];
	case COLUMN_SELF_ALLOCATIONS:
		return row->self[COST_ALLOCATIONS];
	case COLUMN_SELF_ALLOCATED:
		return row->self[COST_ALLOCATED];
	case COLUMN_PEAK:
		return row->total[COST_PEAK];
	case COLUMN_LEAKED:
		return row->total[COST_LEAKED];
	case COLUMN_WAIT:
		return waited(row, 0, WAIT_KINDS);
	case COLUMN_RUNNING:
		return row->total[COST_TIME] -
		       MIN(row->total[COST_TIME], waited(row, 0, WAIT_KINDS));
	default:
		return waited(row, (int)column - COLUMN_WAITED, (int)column - COLUMN_WAITED + 1);
	}
}

bool column_value(const struct profile *profile, const struct function_profile *row,
		  enum column column, uint64_t *value)
{
	bool measured = is_measured(&profile->catalog->run, row, column);
	*value = measured ? figure(row, column) : 0;
	return measured;
}

struct sorting {
	const struct function_profile *rows;
	uint64_t *keys;
	bool by_name;
};

static int largest_first(const void *one, const void *other, void *data)
{
	const struct function_profile *a = *(void *const *)one, *b = *(void *const *)other;
	const struct sorting *sorting = data;
	int order = sorting->by_name ? strcmp(a->name, b->name)
				     : ORDER(sorting->keys[b - sorting->rows],
					     sorting->keys[a - sorting->rows]);
	static const enum cost ties[] = { COST_TIME, COST_CALLS, COST_SAMPLES };
	for (size_t i = 0; !order && i < G_N_ELEMENTS(ties); i++)
		order = ORDER(b->total[ties[i]], a->total[ties[i]]);
	return order ?: strcmp(a->name, b->name);
}

GPtrArray *profile_sorted_rows(const struct profile *profile, enum column key)
{
	GPtrArray *rows = g_ptr_array_new();
	g_autofree uint64_t *keys = g_new(uint64_t, profile->function_count);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		struct function_profile *row = &profile->functions[i];
		column_value(profile, row, key, &keys[i]);
		if (row->traced || *row->note || !costs_are_zero(row->total))
			g_ptr_array_add(rows, row);
	}
	struct sorting sorting = { profile->functions, keys, key == COLUMN_NAME };
	g_ptr_array_sort_with_data(rows, largest_first, &sorting);
	return rows;
}
