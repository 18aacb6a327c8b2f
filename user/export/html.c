/*
 * The HTML report: one page that holds its style, its scripts and the profile as JSON. The types
 * at the top of web/common.js describe that JSON.
 */
#include "export/html.h"

#include "base/system.h"
#include "export/activity.h"
#include "export/embed.h"
#include "export/format.h"
#include "export/places.h"
#include "export/report.h"

#include <math.h>

EMBED_WEB_FILE(report_page, "report.html");
EMBED_WEB_FILE(report_style, "report.css");
EMBED_WEB_FILE(common_script, "common.js");
EMBED_WEB_FILE(table_script, "table.js");
EMBED_WEB_FILE(function_script, "function.js");
EMBED_WEB_FILE(icicle_script, "icicle.js");
EMBED_WEB_FILE(timeline_script, "timeline.js");
EMBED_WEB_FILE(report_script, "report.js");

/* These keep the page quick however long the run was. */
#define LEAST_FRAME_SHARE 2e-5
#define HISTOGRAM_BARS 40

static void cost_array(struct html_writer *writer, const char *key, const uint64_t *costs)
{
	json_begin(&writer->json, key, '[');
	for (size_t i = 0; i < writer->costs.count; i++)
		json_number(&writer->json, NULL, costs[writer->costs.kinds[i]->cost]);
	json_end(&writer->json, ']');
}

uint64_t html_text_index(struct html_writer *writer, const char *text)
{
	uint32_t number;
	if (name_number(writer->texts, text, &number))
		g_ptr_array_add(writer->text_list, (char *)text);
	return number - 1;
}

uint64_t html_elapsed(const struct html_writer *writer, uint64_t time)
{
	return MAX(time, writer->profile->begin) - writer->profile->begin;
}

static void write_run(struct html_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct run *run = &profile->catalog->run;
	json_begin(&writer->json, "run", '{');
	json_string(&writer->json, "version", BTPROF_VERSION);
	json_string(&writer->json, "label", run->label);
	json_string(&writer->json, "target", run->target);
	json_string(&writer->json, "invocation", run->invocation);
	json_string(&writer->json, "host", run->host);
	json_string(&writer->json, "kernel", run->kernel);
	json_number(&writer->json, "startMs", (profile->begin + run->wall_offset) / MILLISECOND);
	json_number(&writer->json, "duration", profile->end - profile->begin);
	json_number(&writer->json, "frequency", run->frequency);
	json_number(&writer->json, "calls", profile->total[COST_CALLS]);
	json_number(&writer->json, "samples", profile->total[COST_SAMPLES]);
	json_number(&writer->json, "lost", profile_lost(profile));
	json_number(&writer->json, "residentMean", profile->resident_mean);
	json_number(&writer->json, "residentPeak", profile->resident_peak);
	json_strings(&writer->json, "notes", profile->notes);
	json_end(&writer->json, '}');
}

static void write_frames(struct html_writer *writer, enum cost cost, const struct node *node)
{
	const struct node *nodes = profile_tree(writer->profile, cost)->nodes;
	JSON_NUMBERS(&writer->json, node->depth, node->function, node->total[cost],
		     node->self[cost], node->self[COST_CALLS]);
	for (uint32_t id = node->first_child; id; id = nodes[id].next_sibling)
		if ((double)nodes[id].total[cost] > LEAST_FRAME_SHARE * (double)nodes->total[cost])
			write_frames(writer, cost, &nodes[id]);
}

static void write_costs(struct html_writer *writer)
{
	json_begin(&writer->json, "costs", '[');
	for (size_t i = 0; i < writer->costs.count; i++) {
		const struct cost_kind *kind = writer->costs.kinds[i];
		json_begin(&writer->json, NULL, '{');
		json_string(&writer->json, "name", kind->name);
		json_string(&writer->json, "title", kind->title);
		json_number(&writer->json, "unit", kind->unit);
		json_number(&writer->json, "sampled", kind->cost == COST_CPU);
		json_number(&writer->json, "total", writer->profile->total[kind->cost]);
		if (!i || kind->drawn) {
			json_begin(&writer->json, "frames", '[');
			write_frames(writer, kind->cost,
				     profile_tree(writer->profile, kind->cost)->nodes);
			json_end(&writer->json, ']');
		}
		json_end(&writer->json, '}');
	}
	json_end(&writer->json, ']');
}

/* Returns a bit for each column that was measured for some function. */
static uint64_t write_columns(struct html_writer *writer)
{
	uint64_t measured = 0, value;
	json_begin(&writer->json, "columns", '[');
	for (enum column column = 0; column < COLUMNS; column++) {
		uint32_t i = 0;
		while (i < writer->profile->function_count &&
		       !column_value(writer->profile, &writer->profile->functions[i], column,
				     &value))
			i++;
		if (i == writer->profile->function_count)
			continue;
		measured |= UINT64_C(1) << column;
		json_begin(&writer->json, NULL, '{');
		json_string(&writer->json, "name", column_info(column)->name);
		json_number(&writer->json, "unit", column_info(column)->unit);
		json_number(&writer->json, "sampled", column_info(column)->sampled);
		json_end(&writer->json, '}');
	}
	json_end(&writer->json, ']');
	return measured;
}

/* Bars of equal width on a logarithmic axis, each wider than the histogram's own buckets. */
static void write_histogram(struct html_writer *writer, const struct histogram *durations)
{
	double least = (double)MAX(durations->min, 1);
	uint64_t bars = CLAMP(4 * durations->count, 1, HISTOGRAM_BARS), counted = 0;
	double ratio = fmax(pow((double)durations->max / least, 1.0 / (double)bars), 1.05);
	json_begin(&writer->json, "histogram", '[');
	for (unsigned bar = 1; counted < durations->count; bar++) {
		double bound = least * pow(ratio, bar);
		bool last = bar >= bars || bound >= (double)durations->max;
		uint64_t below =
			last ? durations->count : histogram_count_to(durations, (uint64_t)bound);
		JSON_NUMBERS(&writer->json, last ? durations->max : (uint64_t)bound,
			     below - counted);
		counted = below;
	}
	json_end(&writer->json, ']');
}

static void write_function(struct html_writer *writer, const struct function_profile *row,
			   uint64_t columns)
{
	const struct function *function = catalog_function(writer->profile->catalog, row->function);
	json_begin(&writer->json, NULL, '{');
	json_number(&writer->json, "id", row->function);
	json_string(&writer->json, "name", row->name);
	json_number(&writer->json, "object", html_text_index(writer, function->object));
	json_number(&writer->json, "file", html_text_index(writer, function->file));
	json_number(&writer->json, "line", function->line);
	json_number(&writer->json, "kind", function->kind);
	json_number(&writer->json, "traced", row->traced);
	json_number(&writer->json, "listed", row->lines);
	json_string(&writer->json, "note", row->note);
	json_begin(&writer->json, "values", '[');
	for (enum column column = 0; column < COLUMNS; column++) {
		uint64_t value;
		bool measured = column_value(writer->profile, row, column, &value);
		if (columns >> column & 1)
			json_number_if(&writer->json, NULL, measured, value);
	}
	json_end(&writer->json, ']');
	write_histogram(writer, row->durations);
	json_end(&writer->json, '}');
}

static void write_graph(struct html_writer *writer)
{
	const struct profile *profile = writer->profile;
	uint64_t columns = write_columns(writer);
	json_begin(&writer->json, "functions", '[');
	for (uint32_t i = 0; i < profile->function_count; i++)
		write_function(writer, &profile->functions[i], columns);
	json_end(&writer->json, ']');
	json_begin(&writer->json, "edges", '[');
	for (uint32_t i = 0; i < profile->edge_count; i++) {
		const struct edge *edge = &profile->edges[i];
		json_begin(&writer->json, NULL, '[');
		JSON_NUMBERS(&writer->json, edge->caller, edge->callee,
			     html_text_index(writer, edge->file), edge->line,
			     edge->total[COST_CALLS]);
		cost_array(writer, NULL, edge->total);
		json_end(&writer->json, ']');
	}
	json_end(&writer->json, ']');
}

static void write_lines(struct html_writer *writer)
{
	const struct profile *profile = writer->profile;
	json_begin(&writer->json, "lines", '[');
	for (uint32_t i = 0; i < profile->line_count; i++) {
		const struct line_profile *line = &profile->lines[i];
		json_begin(&writer->json, NULL, '[');
		JSON_NUMBERS(&writer->json, line->function, html_text_index(writer, line->file),
			     line->line, line->hits);
		cost_array(writer, NULL, line->self);
		cost_array(writer, NULL, line->total);
		json_end(&writer->json, ']');
	}
	json_end(&writer->json, ']');
	const GArray *source = profile->catalog->source_lines;
	json_begin(&writer->json, "source", '[');
	for (unsigned id = 1; id < source->len; id++) {
		const struct source_line *line = &g_array_index(source, struct source_line, id);
		json_begin(&writer->json, NULL, '[');
		JSON_NUMBERS(&writer->json, html_text_index(writer, line->file), line->line);
		json_string(&writer->json, NULL, line->text);
		json_end(&writer->json, ']');
	}
	json_end(&writer->json, ']');
}

static void write_allocations(struct html_writer *writer)
{
	g_autoptr(GArray) places = allocating_places(writer->profile);
	json_begin(&writer->json, "allocations", '[');
	for (guint i = 0; i < places->len; i++) {
		const struct stack_profile *place = &g_array_index(places, struct stack_profile, i);
		const struct location *at = catalog_frame(writer->profile->catalog, place->stack);
		json_begin(&writer->json, NULL, '[');
		JSON_NUMBERS(&writer->json, at->function, html_text_index(writer, at->file),
			     at->line);
		cost_array(writer, NULL, place->self);
		json_end(&writer->json, ']');
	}
	json_end(&writer->json, ']');
}

void html_thread_name(struct html_writer *writer, const char *key, uint32_t id)
{
	const struct track *track = catalog_track(writer->profile->catalog, id);
	g_autoptr(GString) name = g_string_new(NULL);
	g_string_printf(name, "%s %u", track->thread_name, track->tid);
	if (track->fiber)
		g_string_append_printf(name, ", fiber %u", track->fiber);
	json_string(&writer->json, key, name->str);
}

static void write_timeline(struct html_writer *writer, const struct activity *activity)
{
	const struct profile *profile = writer->profile;
	const struct call *call = profile->timeline;
	uint32_t calls_left = profile->timeline_count;
	/* Activity counts every sample, which --within does not allow. */
	uint32_t active_tracks = profile->within ? 0 : activity->tracks->len;
	json_number(&writer->json, "timelineFloor", profile->timeline_floor);
	json_number(&writer->json, "activityBin", UINT64_C(1) << activity->bin_bits);
	json_begin(&writer->json, "tracks", '[');
	for (uint32_t id = 0; id < profile->catalog->tracks->len; id++) {
		const uint32_t *bins = id < active_tracks ? activity->tracks->pdata[id] : NULL;
		if (!bins && !(calls_left && call->track == id))
			continue;
		json_begin(&writer->json, NULL, '{');
		html_thread_name(writer, "name", id);
		json_begin(&writer->json, "calls", '[');
		for (; calls_left && call->track == id; call++, calls_left--)
			JSON_NUMBERS(&writer->json, html_elapsed(writer, call->start),
				     html_elapsed(writer, call->end), call->duration,
				     call->function, call->depth, call->exit);
		json_end(&writer->json, ']');
		json_begin(&writer->json, "activity", '[');
		for (unsigned i = 0; bins && i < ACTIVITY_BINS; i++)
			json_number(&writer->json, NULL, bins[i]);
		json_end(&writer->json, ']');
		json_end(&writer->json, '}');
	}
	json_end(&writer->json, ']');
	json_begin(&writer->json, "resident", '[');
	for (uint32_t i = 0; i < profile->resident_count; i++)
		JSON_NUMBERS(&writer->json, html_elapsed(writer, profile->resident[i].time),
			     profile->resident[i].bytes);
	json_end(&writer->json, ']');
}

static void write_data(const struct export_job *job)
{
	g_autoptr(GHashTable) texts = name_numbers_create();
	g_autoptr(GPtrArray) text_list = g_ptr_array_new();
	struct html_writer writer = {
		.json = { job->output },
		.profile = job->profile,
		.costs = cost_list(job->profile, job->options->cost),
		.texts = texts,
		.text_list = text_list,
	};
	json_begin(&writer.json, NULL, '{');
	write_run(&writer);
	write_costs(&writer);
	write_graph(&writer);
	write_lines(&writer);
	write_allocations(&writer);
	write_timeline(&writer, job->state);
	if (job->slow_calls)
		html_write_slow_calls(&writer, job->slow_calls);
	json_strings(&writer.json, "texts", text_list);
	json_end(&writer.json, '}');
}

static bool write_html(struct export_job *job, GError **error)
{
	struct output *out = job->output;
	output_printf(out, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">",
		      report_page, report_style);
	write_data(job);
	output_text(out, "</script>\n");
	const char *scripts[] = { common_script, table_script,	  function_script,
				  icicle_script, timeline_script, report_script };
	for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++)
		output_printf(out, "<script>\n%s</script>\n", scripts[i]);
	return true;
}

static void html_begin(struct export_job *job)
{
	job->state = activity_create();
}

static void html_consume(struct export_job *job, const struct event *events, size_t count)
{
	activity_consume(job->state, events, count);
}

static void html_destroy(struct export_job *job)
{
	activity_destroy(job->state);
}

const struct format html_format = {
	.name = "html",
	.file_patterns = (const char *const[]){ "*.html", "*.htm", NULL },
	.timeline = true,
	.begin = html_begin,
	.consume = html_consume,
	.finish = write_html,
	.destroy = html_destroy,
};
