/*
 * Prometheus's text format, as the node exporter's textfile collector takes it: no timestamps,
 * no series twice, and counters that keep growing from one --every window to the next.
 */
#include "base/system.h"
#include "export/format.h"
#include "export/graph.h"

/* Bounds are 2^n - 1 ns, where a histogram's counts are exact: from 255 ns to 69 s. */
#define FIRST_BOUND_BITS 8
#define BOUNDS 29
/* Untraced functions get a series once they reach this share of a window, while there is room. */
#define LEAST_UNTRACED_SHARE 0.005
#define UNTRACED_LIMIT 500

struct series {
	char *labels;
	bool traced;
	uint64_t self[COSTS], total[COSTS];
	uint64_t count, sum, below[BOUNDS];
};

struct totals {
	GPtrArray *series;
	GHashTable *by_labels;
	unsigned untraced;
	uint64_t counted_to; /* the end of the last window added */
	uint64_t recorded, overhead, lost[LOSS_KINDS];
};

struct counter {
	const char *name, *help;
	enum cost cost;
	bool self, nanoseconds;
};

static const struct counter counters[] = {
	{ "calls_total", "Calls of a traced function.", COST_CALLS },
	{ "seconds_total", "Time in a traced function and its callees.", COST_TIME, false, true },
	{ "self_seconds_total", "Time in a traced function, less its traced callees.", COST_TIME,
	  true, true },
	{ "sampled_cpu_seconds_total", "Estimated CPU time in a function and its callees.",
	  COST_CPU, false, true },
	{ "sampled_self_cpu_seconds_total", "Estimated CPU time in a function itself.", COST_CPU,
	  true, true },
	{ "wait_seconds_total", "Time off the CPU in a function and its callees.", COST_WAIT, false,
	  true },
	{ "allocations_total", "Allocations by a function and its callees.", COST_ALLOCATIONS },
	{ "allocated_bytes_total", "Bytes allocated by a function and its callees.",
	  COST_ALLOCATED },
};

static void free_series(void *series)
{
	g_free(((struct series *)series)->labels);
	g_free(series);
}

static struct totals *totals_create(void)
{
	struct totals *totals = g_new0(struct totals, 1);
	totals->series = g_ptr_array_new_with_free_func(free_series);
	totals->by_labels = g_hash_table_new(g_str_hash, g_str_equal);
	return totals;
}

static void totals_destroy(void *data)
{
	struct totals *totals = data;
	g_hash_table_unref(totals->by_labels);
	g_ptr_array_unref(totals->series);
	g_free(totals);
}

static void append_label(GString *labels, const char *name, const char *value)
{
	g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
	for (const char *at = value; *at; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(labels, '\\');
		g_string_append_c(labels, *at);
	}
	g_string_append_c(labels, '"');
}

static uint64_t bound(unsigned index)
{
	return (UINT64_C(1) << (FIRST_BOUND_BITS + index)) - 1;
}

static bool deserves_series(const struct profile *profile, const struct function_profile *row)
{
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
		enum cost cost = counters[i].cost;
		if (cost > COST_TIME &&
		    (double)row->total[cost] > LEAST_UNTRACED_SHARE * (double)profile->total[cost])
			return true;
	}
	return false;
}

/* Functions of one name in one object share a series, which then outlives a rebuild. */
static struct series *series_of(struct totals *totals, const struct profile *profile,
				const struct function_profile *row, const char *run_label)
{
	g_autoptr(GString) labels = g_string_new(run_label);
	append_label(labels, "function", row->name);
	append_label(labels, "object",
		     short_path(catalog_function(profile->catalog, row->function)->object));
	struct series *series = g_hash_table_lookup(totals->by_labels, labels->str);
	if (series ||
	    !(row->traced || (totals->untraced < UNTRACED_LIMIT && deserves_series(profile, row))))
		return series;
	totals->untraced += !row->traced;
	series = g_new0(struct series, 1);
	series->labels = g_strdup(labels->str);
	g_ptr_array_add(totals->series, series);
	g_hash_table_insert(totals->by_labels, series->labels, series);
	return series;
}

/* A window's own histograms lack the calls that began in an earlier one. */
static void add_split_calls(struct totals *totals, const struct profile *profile,
			    const GArray *calls, const char *run_label)
{
	for (guint i = 0; i < calls->len; i++) {
		const struct call *call = &g_array_index(calls, struct call, i);
		struct series *series = series_of(
			totals, profile, profile_function(profile, call->function), run_label);
		series->count++;
		series->sum += call->duration;
		for (unsigned index = 0; index < BOUNDS; index++)
			series->below[index] += call->duration <= bound(index);
	}
}

static void add_window(struct totals *totals, const struct profile *profile, const char *run_label)
{
	totals->counted_to = profile->end;
	totals->recorded += profile->end - profile->begin;
	totals->overhead += profile->overhead;
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
		totals->lost[kind] += profile->lost[kind];
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function_profile *row = &profile->functions[i];
		struct series *series = series_of(totals, profile, row, run_label);
		if (!series)
			continue;
		series->traced |= row->traced;
		costs_add(series->self, row->self);
		costs_add(series->total, row->total);
		series->count += row->durations->count;
		series->sum += row->durations->sum;
		for (unsigned index = 0; index < BOUNDS; index++)
			series->below[index] += histogram_count_to(row->durations, bound(index));
	}
}

static void write_family(struct output *out, const char *name, const char *type, const char *help)
{
	output_printf(out, "# HELP btprof_%s %s\n# TYPE btprof_%s %s\n", name, help, name, type);
}

static void write_seconds(struct output *out, uint64_t nanoseconds)
{
	output_printf(out, "%" G_GUINT64_FORMAT ".%09u", nanoseconds / SECOND,
		      (unsigned)(nanoseconds % SECOND));
}

static void write_sample(struct output *out, const char *name, const char *labels, uint64_t value,
			 bool nanoseconds)
{
	output_printf(out, "btprof_%s{%s} ", name, labels);
	if (nanoseconds)
		write_seconds(out, value);
	else
		output_uint(out, value);
	output_char(out, '\n');
}

static void write_counter(struct output *out, const struct totals *totals,
			  const struct counter *counter)
{
	g_autofree char *name = g_strconcat("function_", counter->name, NULL);
	bool begun = false;
	for (unsigned i = 0; i < totals->series->len; i++) {
		const struct series *series = totals->series->pdata[i];
		if (counter->cost <= COST_TIME ? !series->traced : !series->total[counter->cost])
			continue;
		if (!begun)
			write_family(out, name, "counter", counter->help);
		begun = true;
		write_sample(out, name, series->labels,
			     (counter->self ? series->self : series->total)[counter->cost],
			     counter->nanoseconds);
	}
}

static void write_histogram(struct output *out, const struct series *series)
{
	for (unsigned index = 0; index <= BOUNDS; index++) {
		output_printf(out, "btprof_function_duration_seconds_bucket{%s,le=\"",
			      series->labels);
		if (index < BOUNDS)
			write_seconds(out, bound(index));
		else
			output_text(out, "+Inf");
		output_printf(out, "\"} %" G_GUINT64_FORMAT "\n",
			      index < BOUNDS ? series->below[index] : series->count);
	}
	write_sample(out, "function_duration_seconds_sum", series->labels, series->sum, true);
	write_sample(out, "function_duration_seconds_count", series->labels, series->count, false);
}

static void write_histograms(struct output *out, const struct totals *totals)
{
	write_family(out, "function_duration_seconds", "histogram",
		     "Durations of a traced function's calls.");
	for (unsigned i = 0; i < totals->series->len; i++) {
		const struct series *series = totals->series->pdata[i];
		if (series->traced)
			write_histogram(out, series);
	}
}

static void write_run(struct output *out, const struct totals *totals,
		      const struct profile *profile, const char *run_label)
{
	static const char *const losses[LOSS_KINDS] = { "calls", "samples", "waits", "heap",
							"other" };
	write_family(out, "recorded_seconds_total", "counter", "Time for which btprof recorded.");
	write_sample(out, "recorded_seconds_total", run_label, totals->recorded, true);
	write_family(out, "overhead_seconds_total", "counter", "Probe cost inside traced calls.");
	write_sample(out, "overhead_seconds_total", run_label, totals->overhead, true);
	write_family(out, "lost_events_total", "counter", "Events that could not be recorded.");
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++) {
		g_autoptr(GString) labels = g_string_new(run_label);
		append_label(labels, "kind", losses[kind]);
		write_sample(out, "lost_events_total", labels->str, totals->lost[kind], false);
	}
	if (profile->resident_peak) {
		write_family(out, "peak_resident_bytes", "gauge",
			     "The target's largest resident memory in the last window.");
		write_sample(out, "peak_resident_bytes", run_label, profile->resident_peak, false);
	}
}

static bool write_prometheus(struct export_job *job, GError **error)
{
	const struct profile *profile = job->profile;
	g_autoptr(GString) run_label = g_string_new(NULL);
	append_label(run_label, "run", profile->catalog->run.label);

	GData *single = NULL, **carried = job->carried ? job->carried : &single;
	g_autofree char *key = g_strconcat("prometheus ", run_label->str, NULL);
	struct totals *totals = g_datalist_get_data(carried, key);
	if (!totals) {
		totals = totals_create();
		g_datalist_set_data_full(carried, key, totals, totals_destroy);
	}
	/* Two outputs of one window share the totals. */
	if (!totals->counted_to || totals->counted_to != profile->end) {
		add_window(totals, profile, run_label->str);
		add_split_calls(totals, profile, job->state, run_label->str);
	}

	write_run(job->output, totals, profile, run_label->str);
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
		write_counter(job->output, totals, &counters[i]);
	write_histograms(job->output, totals);
	g_datalist_clear(&single);
	return true;
}

static void prometheus_begin(struct export_job *job)
{
	job->state = g_array_new(FALSE, FALSE, sizeof(struct call));
}

static void keep_split_call(struct export_job *job, const struct call *call, const char *arguments,
			    const char *result)
{
	if (call->earlier && call->exit <= EXIT_UNWOUND)
		g_array_append_vals(job->state, call, 1);
}

static void prometheus_destroy(struct export_job *job)
{
	g_array_unref(job->state);
}

const struct format prometheus_format = {
	.name = "prometheus",
	.file_patterns = (const char *const[]){ "*.prom", NULL },
	.split_calls_only = true,
	.begin = prometheus_begin,
	.call_ended = keep_split_call,
	.finish = write_prometheus,
	.destroy = prometheus_destroy,
};
