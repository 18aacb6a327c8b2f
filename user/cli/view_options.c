#include "cli/view_options.h"

#include "export/costs.h"
#include "export/report.h"

enum {
	OPTION_SORT = 0x300,
	OPTION_TOP,
	OPTION_TREE,
	OPTION_CALLERS,
	OPTION_HISTOGRAM,
	OPTION_PER_THREAD,
	OPTION_RAW,
	OPTION_COST,
	OPTION_SLOW,
	OPTION_SLOW_DIRECTORY,
	OPTION_SLOW_LIMIT,
};

static const struct argp_option view_options[] = {
	{ NULL, 0, NULL, 0, "Views and outputs:" },
	{ "output", 'o', "[FORMAT:]FILE", 0,
	  "Write an export, chosen by its name: .btprof (the capture), .html, .callgrind, .json, "
	  ".csv, .txt, .prof, .pprof, .folded, .svg, .dot, .png, .pdf or .prom. FORMAT:- is "
	  "stdout. Repeats" },
	{ "sort", OPTION_SORT, "COLUMN", 0,
	  "Order by total (the default), self, calls, mean, p99, max, name or any CSV column" },
	{ "top", OPTION_TOP, "N", 0, "Show N rows in each list; 0 shows all" },
	{ "tree", OPTION_TREE, NULL, 0, "Show the call tree" },
	{ "callers", OPTION_CALLERS, NULL, 0,
	  "Show each function's callers, callees and call sites" },
	{ "hist", OPTION_HISTOGRAM, NULL, 0, "Show a histogram of each function's durations" },
	{ "per-thread", OPTION_PER_THREAD, NULL, 0, "Show a table for each thread" },
	{ "raw", OPTION_RAW, NULL, 0, "Leave the cost of probes in the times" },
	{ "cost", OPTION_COST, "NAME", 0,
	  "What folded stacks, flame graphs and call graphs show: time, cpu, wait, alloc_space, "
	  "peak_space or inuse_space" },
	{ "slow", OPTION_SLOW, "DURATION", 0, "Explain each call that takes this long" },
	{ "slow-dir", OPTION_SLOW_DIRECTORY, "DIR", 0,
	  "Write a callgrind file for each slow call" },
	{ "slow-limit", OPTION_SLOW_LIMIT, "N", 0, "Keep at most N slow calls (1000)" },
	{ "quiet", 'q', NULL, 0, "Print no views" },
	{ 0 },
};

error_t cli_parse_top(const struct argp_state *state, const char *text, uint32_t *top)
{
	error_t result = cli_parse_count(
		state, "--top", g_ascii_strcasecmp(text, "all") ? text : "0", 0, UINT32_MAX, top);
	*top = *top ?: UINT32_MAX;
	return result;
}

error_t cli_parse_source_map(const struct argp_state *state, char *text, GPtrArray *maps)
{
	g_ptr_array_add(maps, text);
	return strchr(text, '=') ? 0
				 : cli_refuse(state, "--source-map: write FROM=TO, not '%s'", text);
}

static error_t parse_view_option(int key, char *argument, struct argp_state *state)
{
	struct report_options *options = state->input;
	switch (key) {
	case 'o':
		g_ptr_array_add(options->outputs, argument);
		return 0;
	case OPTION_SORT:
		options->sort = argument;
		return 0;
	case OPTION_TOP:
		return cli_parse_top(state, argument, &options->top);
	case OPTION_TREE:
		options->tree = true;
		return 0;
	case OPTION_CALLERS:
		options->callers = true;
		return 0;
	case OPTION_HISTOGRAM:
		options->histogram = true;
		return 0;
	case OPTION_PER_THREAD:
		options->per_thread = true;
		return 0;
	case OPTION_RAW:
		options->raw = true;
		return 0;
	case OPTION_COST: {
		g_autoptr(GError) error = NULL;
		options->cost = argument;
		return cost_kind_named(argument, &error)
			       ? 0
			       : cli_refuse(state, "--cost: %s", error->message);
	}
	case OPTION_SLOW:
		options->has_slow = true;
		return cli_parse_duration(state, "--slow", argument, &options->slow);
	case OPTION_SLOW_DIRECTORY:
		options->slow_directory = argument;
		return *argument ? 0 : cli_refuse(state, "--slow-dir: the folder's name is empty");
	case OPTION_SLOW_LIMIT:
		return cli_parse_count(state, "--slow-limit", argument, 1, UINT32_MAX,
				       &options->slow_limit);
	case 'q':
		options->quiet = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp view_options_parser = { view_options, parse_view_option };
