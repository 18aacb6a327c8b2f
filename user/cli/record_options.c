#include "cli/record_options.h"

#include "base/system.h"
#include "base/text.h"
#include "cli/view_options.h"
#include "export/costs.h"
#include "export/format.h"
#include "export/output_path.h"

#include <errno.h>
#include <string.h>

/* Off the beat of timers that tick at round rates. */
#define DEFAULT_FREQUENCY 499
#define LINES_FREQUENCY 3989
#define MOST_FREQUENCY 100000
#define DEFAULT_BUDGET 0.10
#define SHORTEST_WINDOW (100 * MILLISECOND)

enum {
	OPTION_CHILDREN = 0x100,
	OPTION_CGROUP,
	OPTION_USER,
	OPTION_WITHIN,
	OPTION_STACKS,
	OPTION_ARGS,
	OPTION_LINES,
	OPTION_HITS,
	OPTION_SOURCE_MAP,
	OPTION_MEMORY,
	OPTION_WAITS,
	OPTION_INTERPRETER_FRAMES,
	OPTION_BUDGET,
	OPTION_LABEL,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Target:", 1 },
	{ "pid", 'p', "PID[,PID]", 0, "These processes, their threads and what they fork" },
	{ "children", OPTION_CHILDREN, NULL, 0, "With -p: their present descendants too" },
	{ "all", 'a', NULL, 0, "Every process" },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "The processes of one cgroup" },
	{ "user", OPTION_USER, "USER", 0, "Run COMMAND as this user (default: who ran sudo)" },
	{ NULL, 0, NULL, 0, "What to record:", 2 },
	{ "functions", 'f', "LIST", 0, "Trace these: [ALIAS=][OBJECT:]NAME or glob, ..." },
	{ "exclude", 'x', "LIST", 0, "Leave these out" },
	{ "duration", 'd', "TIME", 0, "Stop after this long, as in 10s or 500ms" },
	{ "frequency", 'F', "HZ", 0,
	  "Samples a second (default " G_STRINGIFY(DEFAULT_FREQUENCY) "; 0 for none)" },
	{ "within", OPTION_WITHIN, "FUNC", 0, "Count only what happens inside calls of FUNC" },
	{ "stacks", OPTION_STACKS, NULL, 0, "The whole stack at each traced call" },
	{ "args", OPTION_ARGS, NULL, 0, "Arguments and results of traced calls" },
	{ "lines", OPTION_LINES, "FUNC[,FUNC]", 0, "Time by source line" },
	{ "hits", OPTION_HITS, NULL, 0, "With --lines: exact executions of each line" },
	{ "source-map", OPTION_SOURCE_MAP, "FROM=TO", 0, "Read sources built under FROM from TO" },
	{ "memory", OPTION_MEMORY, NULL, 0, "Heap allocations, the peak and leaks" },
	{ "waits", OPTION_WAITS, NULL, 0, "Time spent off the CPU" },
	{ "interpreter-frames", OPTION_INTERPRETER_FRAMES, NULL, 0,
	  "Keep CPython's own frames in stacks" },
	{ "budget", OPTION_BUDGET, "PERCENT", 0,
	  "The most that probes may slow the target, or 'none' (default: 10% for globs when "
	  "attaching)" },
	{ "label", OPTION_LABEL, "NAME", 0, "Name the run; fills {label} in output names" },
	{ 0 },
};

void record_settings_init(struct record_settings *settings, char **argv)
{
	*settings = (struct record_settings){
		.target.pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
		.record = { .patterns = patterns_create(), .frequency = DEFAULT_FREQUENCY },
		.report.outputs = g_ptr_array_new(),
		.dated_outputs = g_ptr_array_new_with_free_func(g_free),
		.invocation = g_strjoinv(" ", argv),
		.lines = g_ptr_array_new(),
		.source_maps = g_ptr_array_new_null_terminated(0, NULL, TRUE),
	};
}

void record_settings_clear(struct record_settings *settings)
{
	g_array_unref(settings->target.pids);
	g_ptr_array_unref(settings->record.patterns);
	g_ptr_array_unref(settings->report.outputs);
	g_ptr_array_unref(settings->lines);
	g_ptr_array_unref(settings->source_maps);
	g_ptr_array_unref(settings->dated_outputs);
	g_free(settings->invocation);
}

static error_t choose_target(const struct argp_state *state, enum target_kind kind)
{
	struct target_options *target = &((struct record_settings *)state->input)->target;
	if (target->kind != TARGET_NONE && (target->kind != kind || kind != TARGET_PIDS))
		return cli_refuse(state,
				  "give one target: -p PID, -- COMMAND, --cgroup PATH or -a");
	target->kind = kind;
	return 0;
}

/* Commas as documented, and the spaces and newlines that pidof and pgrep print. */
static error_t parse_pids(const struct argp_state *state, const char *list, GArray *pids)
{
	g_auto(GStrv) items = g_strsplit_set(list, ", \t\r\n", 0);
	guint before = pids->len;
	for (char **item = items; *item; item++) {
		uint32_t pid;
		if (!**item)
			continue;
		if (g_ascii_isalpha(**item))
			return cli_refuse(state, "-p takes process ids: write -p \"$(pidof %s)\"",
					  *item);
		if (cli_parse_count(state, "-p", *item, 1, INT32_MAX, &pid))
			return EINVAL;
		g_array_append_val(pids, pid);
	}
	if (pids->len == before)
		return cli_refuse(state, "-p was given no process id: is the process running?");
	return choose_target(state, TARGET_PIDS);
}

/* An unquoted $(pidof NAME) gives several words. */
static error_t parse_pid_words(struct argp_state *state, const char *first, GArray *pids)
{
	error_t result = parse_pids(state, first, pids);
	while (!result && state->next < state->argc && g_ascii_isdigit(*state->argv[state->next]))
		result = parse_pids(state, state->argv[state->next++], pids);
	return result;
}

/* The first word that is no option begins the command, with or without "--". */
static error_t parse_command(struct argp_state *state, struct record_settings *settings)
{
	char **words = &state->argv[state->next - 1];
	if (settings->target.kind != TARGET_NONE && !state->quoted)
		return cli_refuse(state,
				  "unexpected argument '%s': join the items of a list with commas, "
				  "and quote globs",
				  *words);
	if (!state->quoted && g_str_has_suffix(*words, ".btprof"))
		return cli_refuse(state, "to read a capture, write: btprof report %s", *words);
	g_autofree char *program = g_find_program_in_path(*words);
	if (!state->quoted && !program && !strchr(*words, '/') && access(*words, F_OK))
		return cli_refuse(
			state,
			"'%s' is neither a program on PATH nor a command of btprof: see --help",
			*words);
	settings->target.command = words;
	state->next = state->argc;
	return choose_target(state, TARGET_COMMAND);
}

static error_t parse_patterns(const struct argp_state *state, const char *list, uint32_t roles)
{
	const struct record_settings *settings = state->input;
	g_autoptr(GError) error = NULL;
	if (patterns_add(settings->record.patterns, list, roles, &error))
		return 0;
	return cli_refuse(state, "%s", error->message);
}

static error_t parse_budget(const struct argp_state *state, const char *text,
			    struct record_options *record)
{
	g_autoptr(GError) error = NULL;
	record->budget_given = true;
	record->budget = 0;
	if (!g_ascii_strcasecmp(text, "none") || !g_ascii_strcasecmp(text, "off"))
		return 0;
	if (!text_parse_percent(text, &record->budget, &error))
		return cli_refuse(state, "--budget: %s", error->message);
	return record->budget > 0
		       ? 0
		       : cli_refuse(
				 state,
				 "--budget must be above 0%%; for no limit, write --budget none");
}

static error_t parse_duration(const struct argp_state *state, const char *text, uint64_t *duration)
{
	if (cli_parse_duration(state, "-d", text, duration))
		return EINVAL;
	return *duration ? 0
			 : cli_refuse(state,
				      "-d must be above 0; leave it out to record until Ctrl-C");
}

static error_t parse_frequency(const struct argp_state *state, const char *text,
			       uint32_t *frequency)
{
	g_autofree char *number = g_strstrip(g_ascii_strdown(text, -1));
	if (g_str_has_suffix(number, "hz"))
		number[strlen(number) - strlen("hz")] = '\0';
	return cli_parse_count(state, "-F", number, 0, MOST_FREQUENCY, frequency);
}

static bool *flag_of(struct record_settings *settings, int key)
{
	switch (key) {
	case OPTION_CHILDREN:
		return &settings->target.children;
	case OPTION_STACKS:
		return &settings->record.stacks;
	case OPTION_ARGS:
		return &settings->record.arguments;
	case OPTION_HITS:
		return &settings->hits;
	case OPTION_MEMORY:
		return &settings->record.memory;
	case OPTION_WAITS:
		return &settings->record.waits;
	case OPTION_INTERPRETER_FRAMES:
		return &settings->record.interpreter_frames;
	default:
		return NULL;
	}
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct record_settings *settings = state->input;
	bool *flag = flag_of(settings, key);
	if (flag) {
		*flag = true;
		return 0;
	}
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &settings->report;
		return 0;
	case ARGP_KEY_ARG:
		return parse_command(state, settings);
	case 'p':
		return parse_pid_words(state, argument, settings->target.pids);
	case 'a':
		return choose_target(state, TARGET_ALL);
	case OPTION_CGROUP:
		settings->target.cgroup = argument;
		return choose_target(state, TARGET_CGROUP);
	case OPTION_USER:
		settings->target.user = argument;
		return 0;
	case 'f':
		return parse_patterns(state, argument, ROLE_TRACE);
	case 'x':
		return parse_patterns(state, argument, ROLE_EXCLUDE);
	case OPTION_WITHIN:
		return parse_patterns(state, argument, ROLE_WITHIN);
	case OPTION_LINES:
		g_ptr_array_add(settings->lines, argument);
		return 0;
	case OPTION_SOURCE_MAP:
		return cli_parse_source_map(state, argument, settings->source_maps);
	case 'd':
		return parse_duration(state, argument, &settings->duration);
	case 'F':
		settings->frequency_given = true;
		return parse_frequency(state, argument, &settings->record.frequency);
	case OPTION_BUDGET:
		return parse_budget(state, argument, &settings->record);
	case OPTION_LABEL:
		settings->label = argument;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = { { &view_options_parser, 0, NULL, 3 }, { 0 } };
const struct argp record_options_parser = { options, parse_option, .children = children };

static bool traces_anything(const GPtrArray *patterns)
{
	for (guint i = 0; i < patterns->len; i++)
		if (((const struct pattern *)patterns->pdata[i])->roles != ROLE_EXCLUDE)
			return true;
	return false;
}

static bool check_target(const struct record_settings *settings, GError **error)
{
	const struct target_options *target = &settings->target;
	if (target->kind == TARGET_NONE)
		return fail_usage(
			error,
			"no target: give -p PID, -- COMMAND, --cgroup PATH or -a (see --help)");
	if (target->children && target->kind != TARGET_PIDS && target->kind != TARGET_COMMAND)
		return fail_usage(error, "--children goes with -p PID");
	if (target->user && target->kind != TARGET_COMMAND)
		return fail_usage(error, "--user goes with -- COMMAND");
	const GPtrArray *patterns = settings->record.patterns;
	for (guint i = 0; target->kind == TARGET_ALL && i < patterns->len; i++) {
		const struct pattern *pattern = patterns->pdata[i];
		if (!pattern->object && pattern->roles != ROLE_EXCLUDE)
			return fail_usage(error,
					  "with -a, say which object has '%s', as in libc:%s",
					  pattern->text, pattern->name);
	}
	return true;
}

static bool check_needs(const struct record_settings *settings, GError **error)
{
	const struct record_options *record = &settings->record;
	bool traces = traces_anything(record->patterns) || record->adjustable;
	const char *needs_functions = record->patterns->len		? "-x"
				      : settings->report.has_slow	? "--slow"
				      : settings->report.slow_directory ? "--slow-dir"
				      : record->arguments		? "--args"
									: NULL;
	if (needs_functions && !traces)
		return fail_usage(error, "%s needs functions to trace: add -f", needs_functions);
	if (settings->hits && !settings->lines->len)
		return fail_usage(error, "--hits goes with --lines FUNC");
	if (settings->lines->len && !record->frequency && !settings->hits && !record->memory)
		return fail_usage(
			error,
			"--lines takes its times from samples: leave out -F 0, or add --hits");
	if (!traces && !record->frequency && !record->memory && !record->waits)
		return fail_usage(error,
				  "-F 0 leaves nothing to record: add -f, --waits or --memory");
	if (settings->every && settings->every < SHORTEST_WINDOW)
		return fail_usage(error, "--every must be at least %s",
				  text_duration(SHORTEST_WINDOW).text);
	return true;
}

/* Each window needs a name of its own. Prometheus counters add up, so that file is replaced. */
static void name_windows_apart(GPtrArray *outputs, GPtrArray *dated_outputs)
{
	for (guint i = 0; i < outputs->len; i++) {
		struct destination output;
		if (!destination_parse(outputs->pdata[i], &output, NULL) ||
		    output.format == &prometheus_format || strcasestr(output.path, "{time}") ||
		    output_place_is_stream(output.path))
			continue;
		const char *slash = strrchr(output.path, '/');
		const char *extension = strchrnul(slash ? slash : output.path, '.');
		char *dated =
			g_strdup_printf("%s:%.*s-{time}%s", output.format->name,
					(int)(extension - output.path), output.path, extension);
		g_ptr_array_add(dated_outputs, dated);
		outputs->pdata[i] = dated;
	}
}

static uint32_t features_of(const struct record_settings *settings)
{
	const struct record_options *record = &settings->record;
	return (record->patterns->len || record->adjustable ? RUN_CALLS : 0) |
	       (record->stacks ? RUN_STACKS : 0) | (record->waits ? RUN_WAITS : 0) |
	       (record->memory ? RUN_MEMORY : 0) | (settings->hits ? RUN_HITS : 0) |
	       (record->arguments ? RUN_ARGUMENTS : 0) | (settings->report.has_slow ? RUN_SLOW : 0);
}

bool record_settings_complete(struct record_settings *settings, GError **error)
{
	struct record_options *record = &settings->record;
	for (guint i = 0; i < settings->lines->len; i++)
		if (!patterns_add(record->patterns, settings->lines->pdata[i],
				  ROLE_LINES | (settings->hits ? ROLE_HITS : 0), error))
			return false;
	if (!check_target(settings, error) || !check_needs(settings, error))
		return false;

	record->source_maps = (char **)settings->source_maps->pdata;
	record->all_processes = settings->target.kind == TARGET_ALL;
	record->started_command = settings->target.kind == TARGET_COMMAND && !settings->control;
	settings->target.hold =
		record->started_command && (record->patterns->len || record->memory);
	if (!record->budget_given && settings->target.kind != TARGET_COMMAND)
		record->budget = DEFAULT_BUDGET;
	if (settings->report.has_slow || settings->report.slow_directory)
		record->stacks = record->waits = true;
	if (settings->lines->len && !settings->frequency_given)
		record->frequency = LINES_FREQUENCY;
	if (settings->every)
		name_windows_apart(settings->report.outputs, settings->dated_outputs);
	settings->features = features_of(settings);
	const struct run run = { .frequency = record->frequency, .features = settings->features };
	return cost_check(settings->report.cost, &run, error) &&
	       report_check(&settings->report, error);
}
