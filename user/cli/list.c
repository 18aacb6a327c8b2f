/* btprof list: what can be traced, and how it would be probed. */
#include "base/order.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/cli.h"
#include "export/names.h"
#include "record/image_plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	OPTION_NAMES = 256,
	OPTION_SITES
};

struct list_options {
	uint32_t pid;
	const char *file;
	GPtrArray *words; /* the arguments that are no options */
	bool names, sites;
};

/* On a terminal, a longer name gets a line to itself. */
#define WIDEST_NAME 40

struct widths {
	int name, object;
	bool wraps;
};

struct totals {
	unsigned methods[METHOD_NONE + 1];
	unsigned emulated_entries, exits, emulated_exits;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct list_options *options = state->input;
	switch (key) {
	case 'p':
		return cli_parse_count(state, "-p", argument, 1, INT32_MAX, &options->pid);
	case OPTION_NAMES:
		options->names = true;
		return 0;
	case OPTION_SITES:
		options->sites = true;
		return 0;
	case 'f':
	case ARGP_KEY_ARG:
		g_ptr_array_add(options->words, argument);
		return 0;
	case ARGP_KEY_END:
		if (!options->pid && !options->words->len)
			return cli_refuse(state, "list what? Give -p PID or a file");
		if (!options->pid)
			options->file = g_ptr_array_steal_index(options->words, 0);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.options =
		(const struct argp_option[]){
			{ "pid", 'p', "PID", 0, "List the functions of this process" },
			{ "functions", 'f', "PATTERN", OPTION_HIDDEN },
			{ "names", OPTION_NAMES, NULL, 0, "Print only names, one a line" },
			{ "sites", OPTION_SITES, NULL, 0, "Also print the address of every probe" },
			{ 0 } },
	.parser = parse_option,
	.args_doc = "-p PID [PATTERN]\nFILE [PATTERN]",
	.doc = "Shows which functions can be traced, how each would be probed, and why. PATTERN is "
	       "as for -f; without it, every function of the executable is shown.",
};

static const char *shown_name(const struct function_plan *function)
{
	return function->alias ?: function->source.name;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_plan *one = *(void *const *)left, *other = *(void *const *)right;
	return strcmp(shown_name(one), shown_name(other))
		       ?: strcmp(binary_path(one->binary), binary_path(other->binary))
		       ?: ORDER(one->address, other->address);
}

static char *object_name(const struct binary *binary)
{
	return text_printable(short_path(binary_path(binary)));
}

static void print_sites(const struct function_plan *function)
{
	static const char *const kinds[] = {
		[SITE_ENTRY] = "entry",	  [SITE_RETURN] = "uretprobe", [SITE_EXIT] = "exit",
		[SITE_ESCAPE] = "escape", [SITE_LOOP] = "loop",
	};
	for (size_t i = 0; i < function->sites->len; i++) {
		const struct site *site = &g_array_index(function->sites, struct site, i);
		g_autofree char *object = object_name(site->binary);
		printf("    %-9s  %s:0x%" PRIx64 "  %s%s\n", kinds[site->kind], object,
		       site->address, site->emulated ? "emulated" : "stepped",
		       site->condition ? ", conditional" : "");
	}
}

static void print_row(struct widths widths, const char *const cells[6])
{
	bool apart = widths.wraps && g_utf8_strlen(cells[0], -1) > widths.name;
	if (apart)
		puts(cells[0]);
	printf("%-*s  %-*s  %-8s  %-9s  %5s  %s\n", widths.name, apart ? "" : cells[0],
	       widths.object, cells[1], cells[2], cells[3], cells[4], cells[5]);
}

static struct widths widths_of(const GPtrArray *functions)
{
	struct widths widths = { strlen("FUNCTION"), strlen("OBJECT"), isatty(STDOUT_FILENO) };
	for (size_t i = 0; i < functions->len; i++) {
		const struct function_plan *function = functions->pdata[i];
		g_autofree char *object = object_name(function->binary);
		widths.name = MAX(widths.name, (int)MIN(strlen(shown_name(function)), WIDEST_NAME));
		widths.object = MAX(widths.object, (int)strlen(object));
	}
	return widths;
}

static void print_function(const struct function_plan *function, struct widths widths,
			   struct totals *totals)
{
	static const char *const methods[] = { "uretprobe", "exits", "count", "none" };
	const char *entry = "-";
	unsigned exits = 0, emulated = 0;
	for (size_t i = 0; i < function->sites->len; i++) {
		const struct site *site = &g_array_index(function->sites, struct site, i);
		if (site->kind == SITE_ENTRY) {
			entry = site->emulated ? "emulated" : "stepped";
			totals->emulated_entries += site->emulated;
		} else if (site->kind != SITE_LOOP && function->method == METHOD_EXITS) {
			exits++;
			emulated += site->emulated;
		}
	}
	totals->methods[function->method]++;
	totals->exits += exits;
	totals->emulated_exits += emulated;

	g_autofree char *name = text_printable(shown_name(function));
	g_autofree char *object = object_name(function->binary);
	g_autofree char *share = function->method == METHOD_EXITS
					 ? g_strdup_printf("%u/%u", emulated, exits)
					 : g_strdup("-");
	g_autofree char *note = function->note && function->method < METHOD_COUNT_ONLY
					? text_printable(function->note)
					: NULL;
	g_autofree char *why = g_strjoin("; ", function->reason, note, NULL);
	print_row(widths,
		  (const char *[]){ name, object, entry, methods[function->method], share, why });
}

static void print_totals(const struct totals *totals, unsigned count)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "%u function%s: %u by uretprobe, %u by exits", count, plural(count),
			totals->methods[METHOD_URETPROBE], totals->methods[METHOD_EXITS]);
	if (totals->methods[METHOD_COUNT_ONLY])
		g_string_append_printf(line, ", %u only counted",
				       totals->methods[METHOD_COUNT_ONLY]);
	if (totals->methods[METHOD_NONE])
		g_string_append_printf(line, ", %u not traceable", totals->methods[METHOD_NONE]);
	g_string_append_printf(line, "; emulated: %.0f%% of entries",
			       100.0 * totals->emulated_entries / MAX(count, 1));
	if (totals->exits)
		g_string_append_printf(line, ", %.0f%% of exits",
				       100.0 * totals->emulated_exits / totals->exits);
	(void)fflush(stdout);
	say("%s", line->str);
}

static void print_plan(const struct list_options *options, GPtrArray *functions)
{
	struct totals totals = { 0 };
	struct widths widths = widths_of(functions);
	print_row(widths,
		  (const char *[]){ "FUNCTION", "OBJECT", "ENTRY", "RETURN", "EXITS", "WHY" });
	for (size_t i = 0; i < functions->len; i++) {
		print_function(functions->pdata[i], widths, &totals);
		if (options->sites)
			print_sites(functions->pdata[i]);
	}
	print_totals(&totals, functions->len);
}

static void print_names(GPtrArray *functions)
{
	for (size_t i = 0; i < functions->len; i++) {
		const char *name = shown_name(functions->pdata[i]);
		if (i && !strcmp(name, shown_name(functions->pdata[i - 1])))
			continue;
		g_autofree char *printable = text_printable(name);
		puts(printable);
	}
}

/* Lists the functions of the image, or else of the binary. */
static bool list(const struct list_options *options, struct image *image, struct binary *binary,
		 GError **error)
{
	g_autoptr(GPtrArray) patterns = patterns_create();
	for (size_t i = 0; i < MAX(options->words->len, 1); i++)
		if (!patterns_add(patterns, options->words->len ? options->words->pdata[i] : "*",
				  ROLE_TRACE, error))
			return false;
	struct planner *planner =
		planner_create(patterns, (struct planner_options){ .names_only = options->names });
	struct process_view alone = { &(struct loaded_object){ binary }, 1 };
	struct plan *plan =
		image ? plan_image(planner, image, false) : planner_plan(planner, &alone);
	bool matched = options->names || planner_check_matched(planner, true, error);
	g_autoptr(GPtrArray) functions = g_ptr_array_copy(plan->functions, NULL, NULL);
	g_ptr_array_sort(functions, compare_functions);
	if (options->names)
		print_names(functions);
	else if (matched)
		print_plan(options, functions);
	plan_destroy(plan);
	planner_destroy(planner);
	return matched &&
	       ((!fflush(stdout) && !ferror(stdout)) || fail_errno(error, "cannot write the list"));
}

static bool list_file(const struct list_options *options, GError **error)
{
	/* A bare name that is no file here may be a command. */
	g_autofree char *found = g_file_test(options->file, G_FILE_TEST_EXISTS)
					 ? NULL
					 : g_find_program_in_path(options->file);
	g_autofree char *path = realpath(found ?: options->file, NULL);
	AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	if (fd < 0 && !options->file[strspn(options->file, "0123456789")])
		return fail_usage(error, "for a process, write: btprof list -p %s", options->file);
	if (fd < 0)
		return fail_errno(error, "cannot open %s", options->file);
	g_autoptr(Binary) binary =
		binary_open(fd, path, (struct file_access){ -1, owner_invoking() }, error);
	return binary && list(options, NULL, binary, error);
}

static bool list_image(const struct list_options *options, struct image *image, GError **error)
{
	if (image->executable && !object_binary(image->executable, error))
		return false;
	return list(options, image, NULL, error);
}

static bool list_process(const struct list_options *options, GError **error)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	g_array_append_val(pids, options->pid);
	struct target *target =
		target_open(&(struct target_options){ .kind = TARGET_PIDS, .pids = pids }, error);
	if (!target)
		return false;
	bool listed = target_listen(target, (struct target_listener){ 0 }, error);
	g_autoptr(GPtrArray) images = target_images(target);
	if (listed)
		listed = images->len ? list_image(options, images->pdata[0], error)
				     : fail(error, "process %u has ended", options->pid);
	target_close(target);
	return listed;
}

int command_list(int argc, char **argv, GError **error)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	struct list_options options = { .words = words };
	int status;
	if (!cli_parse(&parser, "btprof list", argc, argv, &options, &status))
		return status;
	if (options.pid)
		list_process(&options, error);
	else
		list_file(&options, error);
	return 0;
}
