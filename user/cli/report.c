/* btprof report: any view or export of a saved capture. */
#include "cli/cli.h"

#include "cli/replay.h"
#include "cli/report_filter.h"
#include "cli/view_options.h"
#include "export/report.h"

enum {
	OPTION_LABEL = 0x200
};

struct settings {
	const char *path, *label;
	struct selection *selection;
	struct report_options report;
};

static const struct argp_option options[] = {
	{ "label", OPTION_LABEL, "NAME", 0, "Rename the run; fills {label} in output names" },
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
	case ARGP_KEY_ARG:
		if (settings->path)
			return cli_refuse(state, "report reads one capture: for several, see "
						 "btprof compare");
		settings->path = argument;
		return 0;
	case ARGP_KEY_NO_ARGS:
		return cli_refuse(state, "name a capture, as in: btprof report run.btprof");
	default:
		return ARGP_ERR_UNKNOWN;
	}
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
	if (!report_check(&settings->report, error))
		return false;
	g_autoptr(Report) report = report_open(&settings->report, catalog, error);
	if (!report)
		return false;
	g_autoptr(Filter) filter =
		selection_filter(settings->selection, catalog, report_sink(report));
	replay(capture, filter ? filter_sink(filter) : report_sink(report));
	return (!filter || selection_check(settings->selection, filter, error)) &&
	       report_finish(report, NULL, error);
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
	struct settings settings = { .selection = &selection, .report.outputs = outputs };
	int status;
	if (cli_parse(&parser, "btprof report", argc, argv, &settings, &status))
		make_report(&settings, error);
	return status;
}
