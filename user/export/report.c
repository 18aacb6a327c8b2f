#include "export/report.h"

#include "base/system.h"
#include "export/format.h"
#include "export/output_path.h"
#include "export/views.h"
#include "profile/split_calls.h"
#include "profile/threads.h"

#include <inttypes.h>

#define SLOW_LIMIT 1000

struct writer {
	const struct format *format;
	struct export_job job;
};

struct report {
	const struct report_options *options;
	const struct catalog *catalog;
	GPtrArray *writers;
	bool prints; /* the views go to stdout */
	uint64_t begin;
	struct collector *collector; /* NULL if only events are wanted */
	struct slow_calls *slow;
	struct split_calls *split; /* with --every; it outlives the report */
	struct thread_profiles *threads;
	struct profile *profile;
	GError *slow_error; /* the first failure in writing a slow call's profile */
};

enum column report_sort_key(const struct report_options *options)
{
	enum column key;
	return options->sort && column_parse(options->sort, &key, NULL) ? key : COLUMN_TOTAL;
}

static uint32_t output_count(const struct report_options *options)
{
	return options->outputs ? options->outputs->len : 0;
}

bool report_check(const struct report_options *options, GError **error)
{
	enum column key;
	if (options->sort && !column_parse(options->sort, &key, error))
		return false;
	g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (uint32_t i = 0; i < output_count(options); i++) {
		struct destination destination;
		if (!destination_parse(options->outputs->pdata[i], &destination, error) ||
		    !destination_check(&destination, error))
			return false;
		if (!g_hash_table_add(paths, g_canonicalize_filename(destination.path, NULL)) &&
		    strcmp(destination.path, "/dev/null") != 0)
			return fail_usage(error, "two outputs go to '%s': give each its own file",
					  destination.path);
	}
	if (!options->slow_directory)
		return true;
	if (!options->has_slow)
		return fail_usage(error, "--slow-dir needs a threshold: add --slow 50ms, or "
					 "--slow 0 for every call");
	g_autofree char *path = g_build_filename(options->slow_directory, "call.callgrind", NULL);
	return output_place_check(path, error);
}

static bool print_page(const struct page *page, GError **error)
{
	g_autoptr(Output) output = output_open("-", false, error);
	if (!output)
		return false;
	output_bytes(output, page->text->str, page->text->len);
	return output_commit(output, error);
}

static char *slow_call_path(const struct report *report, const struct slow_call *slow)
{
	const struct call *call = &slow->call;
	const char *object = catalog_function(report->catalog, call->function)->object;
	g_autofree char *base = g_path_get_basename(object);
	g_autofree char *object_part = output_name_part(base);
	g_autofree char *function_part =
		output_name_part(profile_function(slow->profile, call->function)->name);
	g_autofree char *time =
		output_name_time((int64_t)(call->start + report->catalog->run.wall_offset));
	g_autofree char *name = g_strdup_printf("%s.%s.%06" PRIu64 "ms.%s", object_part,
						function_part, call->duration / MILLISECOND, time);
	g_autofree char *stem = g_build_filename(report->options->slow_directory, name, NULL);
	/* Calls can begin in the same millisecond. */
	char *path = g_strconcat(stem, ".callgrind", NULL);
	for (uint64_t serial = report->slow->count; g_file_test(path, G_FILE_TEST_EXISTS);
	     serial++) {
		g_free(path);
		path = g_strdup_printf("%s-%" PRIu64 ".callgrind", stem, serial);
	}
	return path;
}

static bool write_slow_call(const struct report *report, struct slow_call *slow, GError **error)
{
	g_autofree char *path = slow_call_path(report, slow);
	g_autoptr(Output) output = output_open(path, false, error);
	struct export_job job = { output, report->catalog, report->options, slow->profile };
	if (!output || !callgrind_format.finish(&job, error) || !output_commit(output, error))
		return false;
	slow->path = g_steal_pointer(&path);
	return true;
}

static void log_slow_call(void *self, struct slow_call *slow)
{
	struct report *report = self;
	if (slow->profile && !report->slow_error)
		write_slow_call(report, slow, &report->slow_error);
	if (!report->prints || report->options->screen_taken)
		return;
	g_auto(Page) page = page_create(true);
	/* The status line may be on the same terminal. */
	const char *erase = page.colour ? "\r\033[K" : "";
	view_slow_call(&page, report->catalog, report->begin, slow, false);
	g_string_append_c(g_string_prepend(page.text, erase), '\n');
	print_page(&page, NULL); /* a failure shows again when the table is printed */
}

static void call_ended(void *self, const struct call *call, const char *arguments,
		       const char *result)
{
	struct report *report = self;
	struct call joined;
	if (report->split && (call->continued || call->exit == EXIT_UNFINISHED)) {
		joined = *call;
		split_calls_join(report->split, &joined);
		call = &joined;
	}
	for (uint32_t i = 0; i < report->writers->len; i++) {
		struct writer *each = report->writers->pdata[i];
		if (each->format->call_ended)
			each->format->call_ended(&each->job, call, arguments, result);
	}
	if (report->slow)
		slow_calls_observe(report->slow, call, arguments, result);
}

static struct split_calls *carried_split_calls(GData **carried)
{
	static const char key[] = "split calls";
	if (!g_datalist_get_data(carried, key))
		g_datalist_set_data_full(carried, key, split_calls_create(),
					 (GDestroyNotify)split_calls_destroy);
	return g_datalist_get_data(carried, key);
}

static void start_collecting(struct report *report)
{
	const struct report_options *options = report->options;
	bool observed = options->has_slow, wanted = report->prints || options->slow_directory;
	struct collector_options collecting = { .raw = options->raw };
	for (uint32_t i = 0; i < report->writers->len; i++) {
		struct writer *each = report->writers->pdata[i];
		observed |= each->format->call_ended &&
			    (options->carried || !each->format->split_calls_only);
		wanted |= !each->format->events_only;
		collecting.timeline |= each->format->timeline;
	}
	if (!wanted)
		return;
	if (observed && options->carried)
		report->split = carried_split_calls(options->carried);
	if (observed)
		collecting.observer = (struct call_observer){ call_ended, report };
	report->collector = collector_create(report->catalog, collecting);
	if (options->per_thread)
		report->threads =
			thread_profiles_create(report->catalog, report->collector, options->raw);
	struct slow_options slow_options = {
		.threshold = options->slow,
		.limit = options->slow_limit ?: SLOW_LIMIT,
		.raw = options->raw,
		.found = options->slow_directory ? log_slow_call : NULL,
		.self = report,
	};
	if (options->has_slow)
		report->slow = slow_calls_create(report->catalog, report->collector, slow_options);
}

static void free_writer(void *pointer)
{
	struct writer *writer = pointer;
	if (writer->format->destroy)
		writer->format->destroy(&writer->job);
	output_destroy(writer->job.output);
	g_free(writer);
}

static bool open_writer(struct report *report, const char *argument, int64_t now, GError **error)
{
	struct destination destination;
	if (!destination_parse(argument, &destination, error))
		return false;
	struct output *output = destination_open(&destination, &report->catalog->run, now, error);
	if (!output)
		return false;
	struct writer *writer = g_new(struct writer, 1);
	*writer = (struct writer){ destination.format,
				   { .output = output,
				     .catalog = report->catalog,
				     .options = report->options,
				     .carried = report->options->carried } };
	g_ptr_array_add(report->writers, writer);
	report->prints &= !output_is_stdout(output);
	if (writer->format->begin)
		writer->format->begin(&writer->job);
	return true;
}

struct report *report_open(const struct report_options *options, const struct catalog *catalog,
			   GError **error)
{
	g_autoptr(Report) report = g_new(struct report, 1);
	*report = (struct report){ .options = options,
				   .catalog = catalog,
				   .writers = g_ptr_array_new_with_free_func(free_writer),
				   .prints = !options->quiet };
	int64_t now = g_get_real_time() * 1000;
	for (uint32_t i = 0; i < output_count(options); i++)
		if (!open_writer(report, options->outputs->pdata[i], now, error))
			return NULL;
	start_collecting(report);
	return g_steal_pointer(&report);
}

void report_destroy(struct report *report)
{
	if (!report)
		return;
	g_ptr_array_unref(report->writers);
	profile_destroy(report->profile);
	slow_calls_destroy(report->slow);
	thread_profiles_destroy(report->threads);
	collector_destroy(report->collector);
	g_clear_error(&report->slow_error);
	g_free(report);
}

static void consume(void *self, const struct event *events, size_t count)
{
	struct report *report = self;
	if (count && events->kind == EVENT_BEGIN)
		report->begin = events->time;
	for (uint32_t i = 0; i < report->writers->len; i++) {
		struct writer *each = report->writers->pdata[i];
		if (each->format->consume)
			each->format->consume(&each->job, events, count);
	}
	if (report->slow)
		slow_calls_consume(report->slow, events, count);
	else if (report->collector)
		collector_consume(report->collector, events, count);
	if (report->threads)
		thread_profiles_consume(report->threads, events, count);
}

struct event_sink report_sink(struct report *report)
{
	return (struct event_sink){ consume, report };
}

void report_sync(struct report *report)
{
	for (uint32_t i = 0; i < report->writers->len; i++) {
		struct writer *each = report->writers->pdata[i];
		if (each->format->sync)
			each->format->sync(&each->job);
	}
}

void keep_failure(GError **kept, GError *failure)
{
	if (!failure)
		return;
	if (*kept)
		say("%s", (*kept)->message);
	g_clear_error(kept);
	*kept = failure;
}

static void give_results(const struct report *report, struct export_job *job)
{
	job->profile = report->profile;
	job->slow_calls = report->slow;
	job->threads = report->threads;
}

static GError *finish_writer(const struct report *report, struct writer *writer, GPtrArray *paths)
{
	GError *failure = NULL;
	struct output *output = writer->job.output;
	bool listed = paths && !output_is_stdout(output);
	give_results(report, &writer->job);
	if (writer->format->finish(&writer->job, &failure) && output_commit(output, &failure) &&
	    listed)
		g_ptr_array_add(paths, g_strdup(output_name(output)));
	return failure;
}

static GError *print_views(const struct report *report)
{
	GError *failure = NULL;
	struct export_job job = { .catalog = report->catalog, .options = report->options };
	give_results(report, &job);
	g_auto(Page) page = page_create(true);
	view_report(&page, &job, !report->options->slow_directory || report->options->screen_taken);
	print_page(&page, &failure);
	return failure;
}

/* Losses and left-out calls are never passed over, even when no view is printed. */
static void say_shortfalls(const struct report *report)
{
	for (uint32_t i = 0; i < report->profile->loss_notes; i++)
		say("%s", (char *)report->profile->notes->pdata[i]);
	const struct slow_calls *slow = report->slow;
	if (slow && slow->options.found && slow->count > slow->options.limit)
		say("only the first %u of %" PRIu64
		    " slow calls were written: --slow-limit N raises that cap",
		    slow->options.limit, slow->count);
}

bool report_finish(struct report *report, GPtrArray *paths, GError **error)
{
	GError *failure = g_steal_pointer(&report->slow_error);
	if (report->split)
		split_calls_end_window(report->split);
	if (report->collector)
		report->profile = collector_profile(report->collector);
	/* Files come first: a pager on stdout may never read the table. */
	for (uint32_t i = 0; i < report->writers->len; i++)
		keep_failure(&failure, finish_writer(report, report->writers->pdata[i], paths));
	if (report->prints)
		keep_failure(&failure, print_views(report));
	else if (report->profile)
		say_shortfalls(report);
	if (!failure)
		return true;
	g_propagate_error(error, failure);
	return false;
}
