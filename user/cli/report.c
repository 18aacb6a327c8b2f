/* btprof report: any view or export of a saved capture. */
#include "cli/cli.h"

#include "cli/replay.h"
#include "cli/report_filter.h"
#include "cli/report_sources.h"
#include "cli/view_options.h"
#include "export/costs.h"
#include "export/report.h"

enum {
	OPTION_LABEL = 0x200,
	OPTION_SOURCE_MAP,
	OPTION_FEATURE = 0x1000, /* plus an enum run_feature */
};

struct settings {
	const char *path, *label;
	uint32_t features; /* those that options have asked for */
	GPtrArray *source_maps;
	struct selection *selection;
	struct report_options report;
};

static const struct argp_option options[] = {
	{ "label", OPTION_LABEL, "NAME", 0, "Rename the run; fills {label} in output names" },
	{ "source-map", OPTION_SOURCE_MAP, "FROM=TO", 0,
	  "Read sources that the capture lacks, built under FROM, from TO" },
	/* A capture shows all that it has, so these only check that it has them. */
	{ "stacks", OPTION_FEATURE + RUN_STACKS, NULL, OPTION_HIDDEN },
	{ "waits", OPTION_FEATURE + RUN_WAITS, NULL, OPTION_HIDDEN },
	{ "memory", OPTION_FEATURE + RUN_MEMORY, NULL, OPTION_HIDDEN },
	{ "hits", OPTION_FEATURE + RUN_HITS, NULL, OPTION_HIDDEN },
	{ "args", OPTION_FEATURE + RUN_ARGUMENTS, NULL, OPTION_HIDDEN },
	{ 0 },
};

static const char documentation[] =
	"Any view or export of a capture that `-o NAME.btprof` saved. It needs neither root nor "
	"the program. Examples:\n"
	"  btprof report run.btprof --tree\n"
	"  btprof report run.btprof -o run.html -o run.callgrind\n"
	"  btprof report run.btprof --from 2s --to 2.5s -o part.json";

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct settings *settings = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = settings->selection;
		state->child_inputs[1] = &settings->report;
		return 0;
	case OPTION_LABEL:
		settings->label = argument;
		return 0;
	case OPTION_SOURCE_MAP:
		return cli_parse_source_map(state, argument, settings->source_maps);
	case OPTION_FEATURE + RUN_STACKS... OPTION_FEATURE + RUN_ARGUMENTS:
		settings->features |= key - OPTION_FEATURE;
		return 0;
	case ARGP_KEY_ARG:
		if (settings->path)
			return cli_refuse(state,
					  "unexpected argument '%s': report reads one "
					  "capture, and btprof compare several",
					  argument);
		settings->path = argument;
		return 0;
	case ARGP_KEY_NO_ARGS:
		return cli_refuse(state, "name a capture, as in: btprof report run.btprof");
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static bool check_features(const struct settings *settings, const struct run *run, GError **error)
{
	uint32_t missing = settings->features & ~run->features;
	for (const struct argp_option *option = options; option->name; option++)
		if (option->key > OPTION_FEATURE && missing & (option->key - OPTION_FEATURE))
			return fail(error,
				    "%s was recorded without --%s: record it again with that",
				    settings->path, option->name);
	return cost_check(settings->report.cost, run, error);
}

static bool make_report(struct settings *settings, GError **error)
{
	g_autoptr(Capture) capture = capture_open(settings->path, error);
	if (!capture)
		return false;
	struct catalog *catalog = capture_catalog(capture);
	if (settings->label)
		catalog->run.label = catalog_string(catalog, settings->label);
	if (!settings->report.has_slow && catalog->run.features & RUN_SLOW) {
		settings->report.has_slow = true;
		settings->report.slow = catalog->run.slow;
	}
	if (!check_features(settings, &catalog->run, error) ||
	    !report_check(&settings->report, error))
		return false;
	g_autoptr(Report) report = report_open(&settings->report, catalog, error);
	if (!report)
		return false;
	g_autoptr(Filter) filter =
		selection_filter(settings->selection, catalog, report_sink(report));
	replay(capture, filter ? filter_sink(filter) : report_sink(report));
	if (filter && !selection_check(settings->selection, filter, error))
		return false;
	if (settings->source_maps->len)
		add_mapped_sources(catalog, (char **)settings->source_maps->pdata);
	return report_finish(report, NULL, error);
}

int command_report(int argc, char **argv, GError **error)
{
	static const struct argp_child children[] = { { &selection_parser, .group = 1 },
						      { &view_options_parser, .group = 2 },
						      { 0 } };
	static const struct argp parser = { options, parse_option, "CAPTURE", documentation,
					    children };
	g_auto(Selection) selection = { 0 };
	g_autoptr(GPtrArray) outputs = g_ptr_array_new();
	g_autoptr(GPtrArray) source_maps = g_ptr_array_new_null_terminated(0, NULL, TRUE);
	struct settings settings = { .source_maps = source_maps,
				     .selection = &selection,
				     .report.outputs = outputs };
	int status;
	if (cli_parse(&parser, "btprof report", argc, argv, &settings, &status))
		make_report(&settings, error);
	return status;
}
