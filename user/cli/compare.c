#include "base/text.h"
#include "cli/replay.h"
#include "cli/view_options.h"
#include "export/comparison.h"
#include "export/costs.h"
#include "export/flame.h"
#include "export/format.h"
#include "profile/collector.h"

#define REGRESSIONS_SAID 10

enum {
	OPTION_TOP = 0x100,
	OPTION_RAW,
	OPTION_FAIL_OVER
};

struct compare {
	GPtrArray *paths, *outputs;
	bool has_column, has_limit, raw;
	double limit;
	GPtrArray *captures, *collectors, *profiles;
	struct comparison comparison;
};

static const struct argp_option compare_options[] = {
	{ "column", 'c', "COLUMN", 0,
	  "What to compare: total, self, calls, mean, p99 or any CSV column. The default is the "
	  "first of total, cpu, alloc_bytes and wait that the first run has" },
	{ "sort", 'c', NULL, OPTION_ALIAS },
	{ "top", OPTION_TOP, "N", 0, "Show N functions; 0 shows all" },
	{ "raw", OPTION_RAW, NULL, 0, "Leave the cost of probes in the times" },
	{ "fail-over", OPTION_FAIL_OVER, "PERCENT", 0,
	  "Exit with 1 if a function grew by more than this, and by more than the noise" },
	{ "output", 'o', "[FORMAT:]FILE", 0,
	  "Write a .csv, a .txt or, of two runs, a differential flame graph (.svg). Repeats" },
	{ 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct compare *compare = state->input;
	struct comparison *comparison = &compare->comparison;
	g_autoptr(GError) error = NULL;
	switch (key) {
	case 'c':
		compare->has_column = true;
		if (!column_parse(argument, &comparison->column, &error))
			return cli_refuse(state, "%s", error->message);
		return comparison->column == COLUMN_NAME
			       ? cli_refuse(state, "names cannot be compared: choose a figure")
			       : 0;
	case OPTION_TOP:
		return cli_parse_top(state, argument, &comparison->top);
	case OPTION_RAW:
		compare->raw = true;
		return 0;
	case OPTION_FAIL_OVER:
		compare->has_limit = true;
		return text_parse_percent(argument, &compare->limit, &error)
			       ? 0
			       : cli_refuse(state, "--fail-over: %s", error->message);
	case 'o':
		g_ptr_array_add(compare->outputs, argument);
		return 0;
	case ARGP_KEY_ARG:
		g_ptr_array_add(compare->paths, argument);
		return 0;
	case ARGP_KEY_END:
		return compare->paths->len >= 2
			       ? 0
			       : cli_refuse(state,
					    "compare needs two captures or more: record each "
					    "with -o NAME.btprof");
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static bool check_output(const struct compare *compare, const char *argument, GError **error)
{
	struct destination to;
	if (!destination_parse(argument, &to, error))
		return false;
	if (to.format != &csv_format && to.format != &text_format && to.format != &flame_format)
		return fail_usage(error, "'%s': a comparison is written as .csv, .txt or .svg",
				  argument);
	if (to.format == &flame_format && compare->paths->len != 2)
		return fail_usage(error, "a differential flame graph is of exactly two captures");
	return destination_check(&to, error);
}

static void add_label(GPtrArray *labels, const struct capture *capture)
{
	g_autofree char *file = g_path_get_basename(capture_path(capture));
	if (g_str_has_suffix(file, ".btprof") && strlen(file) > strlen(".btprof"))
		file[strlen(file) - strlen(".btprof")] = '\0';
	const char *given = capture_catalog(capture)->run.label;
	g_autofree char *name = text_printable(*given ? given : file);
	char *label = g_strdup(name);
	for (unsigned use = 2; g_ptr_array_find_with_equal_func(labels, label, g_str_equal, NULL);
	     use++) {
		g_free(label);
		label = g_strdup_printf("%s#%u", name, use);
	}
	g_ptr_array_add(labels, label);
}

static bool load(struct compare *compare, const char *path, GError **error)
{
	struct capture *capture = capture_open(path, error);
	if (!capture)
		return false;
	g_ptr_array_add(compare->captures, capture);
	struct collector *collector = collector_create(
		capture_catalog(capture), (struct collector_options){ .raw = compare->raw });
	g_ptr_array_add(compare->collectors, collector);
	replay(capture, collector_sink(collector));
	struct profile *profile = collector_profile(collector);
	g_ptr_array_add(compare->profiles, profile);
	add_label(compare->comparison.labels, capture);
	for (uint32_t i = 0; i < profile->loss_notes; i++)
		say("%s: %s", path, (char *)profile->notes->pdata[i]);
	return true;
}

static bool write_output(const struct compare *compare, const char *argument, bool *took_stdout,
			 GError **error)
{
	const struct profile *const *profiles = (void *)compare->profiles->pdata;
	struct destination to;
	if (!destination_parse(argument, &to, error))
		return false;
	const struct run *last = &profiles[compare->profiles->len - 1]->catalog->run;
	g_autoptr(Output) output = destination_open(&to, last, g_get_real_time() * 1000, error);
	if (!output)
		return false;
	*took_stdout |= output_is_stdout(output);
	if (to.format == &flame_format)
		flame_write_difference(output, profiles[0], profiles[1],
				       cost_of_column(compare->comparison.column));
	else if (to.format == &csv_format)
		comparison_write_csv(output, &compare->comparison);
	else
		comparison_write_text(output, &compare->comparison);
	return output_commit(output, error);
}

static void say_regression(const struct comparison *comparison, const struct compared_row *row,
			   uint32_t run)
{
	const struct column_info *column = column_info(comparison->column);
	say("%s: %s of %s went from %s to %s", (char *)comparison->labels->pdata[run], column->name,
	    row->name, unit_text(column->unit, (double)row->cells[0].value).text,
	    unit_text(column->unit, (double)row->cells[run].value).text);
}

static bool check_limit(const struct compare *compare, GError **error)
{
	const struct comparison *comparison = &compare->comparison;
	uint32_t compared = 0, over = 0;
	for (uint32_t i = 0; i < comparison->rows->len; i++) {
		const struct compared_row *row = comparison->rows->pdata[i];
		for (uint32_t run = 1; run < comparison->labels->len; run++) {
			const struct compared_cell *cell = &row->cells[run];
			compared += cell->compared;
			if (cell->change > compare->limit && !cell->within_noise &&
			    over++ < REGRESSIONS_SAID)
				say_regression(comparison, row, run);
		}
	}
	if (!compared)
		return fail(error, "--fail-over: the runs share no function with a %s",
			    column_info(comparison->column)->name);
	return !over || fail(error, "%u %s over the limit of %g%%", over,
			     over == 1 ? "change is" : "changes are", compare->limit * 100);
}

static enum column default_column(const struct profile *profile)
{
	const uint64_t *total = profile->total;
	if (total[COST_CALLS])
		return COLUMN_TOTAL;
	if (total[COST_SAMPLES] || !(total[COST_ALLOCATED] || total[COST_WAIT]))
		return COLUMN_CPU;
	return total[COST_ALLOCATED] ? COLUMN_ALLOCATED : COLUMN_WAIT;
}

static bool run_comparison(struct compare *compare, GError **error)
{
	struct comparison *comparison = &compare->comparison;
	for (uint32_t i = 0; i < compare->outputs->len; i++)
		if (!check_output(compare, compare->outputs->pdata[i], error))
			return false;
	for (uint32_t i = 0; i < compare->paths->len; i++)
		if (!load(compare, compare->paths->pdata[i], error))
			return false;
	const struct profile *const *profiles = (void *)compare->profiles->pdata;
	if (!compare->has_column)
		comparison->column = default_column(profiles[0]);
	g_autoptr(GPtrArray) rows =
		compare_profiles(profiles, compare->profiles->len, comparison->column);
	if (!rows->len)
		return fail(error, "no run measured %s: choose another --column",
			    column_info(comparison->column)->name);
	comparison->rows = rows;
	bool took_stdout = false;
	for (uint32_t i = 0; i < compare->outputs->len; i++)
		if (!write_output(compare, compare->outputs->pdata[i], &took_stdout, error))
			return false;
	if (!took_stdout && !write_output(compare, "txt:-", &took_stdout, error))
		return false;
	return !compare->has_limit || check_limit(compare, error);
}

int command_compare(int argc, char **argv, GError **error)
{
	static const struct argp parser = {
		compare_options, parse_option, "CAPTURE CAPTURE...",
		"Prints functions by runs, with the change from the first run.\n\n"
		"  btprof compare before.btprof after.btprof\n"
		"  btprof compare -c p99 --fail-over 10% main.btprof branch.btprof\n"
	};
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	g_autoptr(GPtrArray) outputs = g_ptr_array_new();
	g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) captures =
		g_ptr_array_new_with_free_func((GDestroyNotify)capture_close);
	g_autoptr(GPtrArray) collectors =
		g_ptr_array_new_with_free_func((GDestroyNotify)collector_destroy);
	g_autoptr(GPtrArray) profiles =
		g_ptr_array_new_with_free_func((GDestroyNotify)profile_destroy);
	struct compare compare = { .paths = paths,
				   .outputs = outputs,
				   .captures = captures,
				   .collectors = collectors,
				   .profiles = profiles,
				   .comparison.labels = labels };
	int status;
	if (cli_parse(&parser, "btprof compare", argc, argv, &compare, &status))
		run_comparison(&compare, error);
	return status;
}
