/*
 * The HTML report: one page that holds its style, its scripts and the profile as JSON. The types
 * at the top of web/common.js describe that JSON.
 */
#include "base/system.h"
#include "export/activity.h"
#include "export/costs.h"
#include "export/embed.h"
#include "export/format.h"
#include "export/graph.h"
#include "export/report.h"
#include "profile/slow.h"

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
#define SLOW_CALL_LIMIT 200
#define SLOW_ROW_LIMIT 12
#define HISTOGRAM_BARS 40

struct writer {
	struct output *out;
	const struct profile *profile;
	struct cost_list costs;
	GHashTable *texts; /* a path or an object to its index in the page's list, plus one */
	GPtrArray *text_list;
	bool first; /* nothing stands in the present array or object yet */
};

/* Begins a value. key is NULL in an array. */
static void next(struct writer *writer, const char *key)
{
	if (!writer->first)
		output_char(writer->out, ',');
	writer->first = false;
	if (key)
		output_printf(writer->out, "\"%s\":", key);
}

static void begin(struct writer *writer, const char *key, char bracket)
{
	next(writer, key);
	output_char(writer->out, bracket);
	writer->first = true;
}

static void end(struct writer *writer, char bracket)
{
	output_char(writer->out, bracket);
	writer->first = false;
}

static void number(struct writer *writer, const char *key, uint64_t value)
{
	next(writer, key);
	output_uint(writer->out, value);
}

static void string(struct writer *writer, const char *key, const char *text)
{
	next(writer, key);
	output_json_string(writer->out, text ? text : "");
}

static void numbers(struct writer *writer, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		number(writer, NULL, values[i]);
}

#define NUMBERS(writer, ...)                                                                       \
	numbers(writer, (uint64_t[]){ __VA_ARGS__ }, G_N_ELEMENTS(((uint64_t[]){ __VA_ARGS__ })))

static void cost_array(struct writer *writer, const char *key, const uint64_t *costs)
{
	begin(writer, key, '[');
	for (size_t i = 0; i < writer->costs.count; i++)
		number(writer, NULL, costs[writer->costs.kinds[i]->cost]);
	end(writer, ']');
}

static uint64_t text_index(struct writer *writer, const char *text)
{
	text = text ? text : "";
	unsigned position = GPOINTER_TO_UINT(g_hash_table_lookup(writer->texts, text));
	if (!position) {
		g_ptr_array_add(writer->text_list, (char *)text);
		position = writer->text_list->len;
		g_hash_table_insert(writer->texts, (char *)text, GUINT_TO_POINTER(position));
	}
	return position - 1;
}

static uint64_t elapsed(const struct writer *writer, uint64_t time)
{
	return MAX(time, writer->profile->begin) - writer->profile->begin;
}

static void write_run(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct run *run = &profile->catalog->run;
	uint64_t lost = 0;
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
		lost += profile->lost[kind];
	begin(writer, "run", '{');
	string(writer, "version", BTPROF_VERSION);
	string(writer, "label", run->label);
	string(writer, "target", run->target);
	string(writer, "invocation", run->invocation);
	string(writer, "host", run->host);
	string(writer, "kernel", run->kernel);
	number(writer, "startMs", (profile->begin + run->wall_offset) / MILLISECOND);
	number(writer, "duration", profile->end - profile->begin);
	number(writer, "frequency", run->frequency);
	number(writer, "calls", profile->total[COST_CALLS]);
	number(writer, "samples", profile->total[COST_SAMPLES]);
	number(writer, "overhead", profile->overhead);
	number(writer, "raw", profile->raw);
	number(writer, "lost", lost);
	number(writer, "residentMean", profile->resident_mean);
	number(writer, "residentPeak", profile->resident_peak);
	begin(writer, "notes", '[');
	for (unsigned i = 0; i < profile->notes->len; i++)
		string(writer, NULL, profile->notes->pdata[i]);
	end(writer, ']');
	end(writer, '}');
}

static void write_frames(struct writer *writer, enum cost cost, const struct node *node)
{
	const struct node *nodes = profile_tree(writer->profile, cost)->nodes;
	NUMBERS(writer, node->depth, node->function, node->total[cost], node->self[cost],
		node->self[COST_CALLS]);
	for (uint32_t id = node->first_child; id; id = nodes[id].next_sibling)
		if ((double)nodes[id].total[cost] > LEAST_FRAME_SHARE * (double)nodes->total[cost])
			write_frames(writer, cost, &nodes[id]);
}

static void write_costs(struct writer *writer)
{
	begin(writer, "costs", '[');
	for (size_t i = 0; i < writer->costs.count; i++) {
		const struct cost_kind *kind = writer->costs.kinds[i];
		begin(writer, NULL, '{');
		string(writer, "name", kind->name);
		string(writer, "title", kind->title);
		number(writer, "unit", kind->unit);
		number(writer, "sampled", kind->cost == COST_CPU);
		number(writer, "total", writer->profile->total[kind->cost]);
		if (!i || kind->drawn) {
			begin(writer, "frames", '[');
			write_frames(writer, kind->cost,
				     profile_tree(writer->profile, kind->cost)->nodes);
			end(writer, ']');
		}
		end(writer, '}');
	}
	end(writer, ']');
}

/* Returns a bit for each column that was measured for some function. */
static uint64_t write_columns(struct writer *writer)
{
	uint64_t measured = 0, value;
	begin(writer, "columns", '[');
	for (enum column column = 0; column < COLUMNS; column++) {
		uint32_t i = 0;
		while (i < writer->profile->function_count &&
		       !column_value(writer->profile, &writer->profile->functions[i], column,
				     &value))
			i++;
		if (i == writer->profile->function_count)
			continue;
		measured |= UINT64_C(1) << column;
		begin(writer, NULL, '{');
		string(writer, "name", column_info(column)->name);
		number(writer, "unit", column_info(column)->unit);
		number(writer, "sampled", column_info(column)->sampled);
		end(writer, '}');
	}
	end(writer, ']');
	return measured;
}

/* Bars of equal width on a logarithmic axis, each wider than the histogram's own buckets. */
static void write_histogram(struct writer *writer, const struct histogram *durations)
{
	double least = (double)MAX(durations->min, 1);
	uint64_t bars = CLAMP(4 * durations->count, 1, HISTOGRAM_BARS), counted = 0;
	double ratio = fmax(pow((double)durations->max / least, 1.0 / (double)bars), 1.05);
	begin(writer, "histogram", '[');
	for (unsigned bar = 1; counted < durations->count; bar++) {
		double bound = least * pow(ratio, bar);
		bool last = bar >= bars || bound >= (double)durations->max;
		uint64_t below =
			last ? durations->count : histogram_count_to(durations, (uint64_t)bound);
		NUMBERS(writer, last ? durations->max : (uint64_t)bound, below - counted);
		counted = below;
	}
	end(writer, ']');
}

static void write_function(struct writer *writer, const struct function_profile *row,
			   uint64_t columns)
{
	const struct function *function = catalog_function(writer->profile->catalog, row->function);
	begin(writer, NULL, '{');
	number(writer, "id", row->function);
	string(writer, "name", row->name);
	number(writer, "object", text_index(writer, function->object));
	number(writer, "file", text_index(writer, function->file));
	number(writer, "line", function->line);
	number(writer, "kind", function->kind);
	number(writer, "traced", row->traced);
	number(writer, "listed", row->lines);
	string(writer, "note", row->note);
	begin(writer, "values", '[');
	for (enum column column = 0; column < COLUMNS; column++) {
		uint64_t value;
		if (!(columns >> column & 1))
			continue;
		next(writer, NULL);
		if (column_value(writer->profile, row, column, &value))
			output_uint(writer->out, value);
		else
			output_text(writer->out, "null");
	}
	end(writer, ']');
	write_histogram(writer, row->durations);
	end(writer, '}');
}

static void write_graph(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	uint64_t columns = write_columns(writer);
	begin(writer, "functions", '[');
	for (uint32_t i = 0; i < profile->function_count; i++)
		write_function(writer, &profile->functions[i], columns);
	end(writer, ']');
	begin(writer, "edges", '[');
	for (uint32_t i = 0; i < profile->edge_count; i++) {
		const struct edge *edge = &profile->edges[i];
		begin(writer, NULL, '[');
		NUMBERS(writer, edge->caller, edge->callee, text_index(writer, edge->file),
			edge->line, edge->total[COST_CALLS]);
		cost_array(writer, NULL, edge->total);
		end(writer, ']');
	}
	end(writer, ']');
}

static void write_lines(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	begin(writer, "lines", '[');
	for (uint32_t i = 0; i < profile->line_count; i++) {
		const struct line_profile *line = &profile->lines[i];
		begin(writer, NULL, '[');
		NUMBERS(writer, line->function, text_index(writer, line->file), line->line,
			line->hits);
		cost_array(writer, NULL, line->self);
		cost_array(writer, NULL, line->total);
		end(writer, ']');
	}
	end(writer, ']');
	const GArray *source = profile->catalog->source_lines;
	begin(writer, "source", '[');
	for (unsigned id = 1; id < source->len; id++) {
		const struct source_line *line = &g_array_index(source, struct source_line, id);
		begin(writer, NULL, '[');
		NUMBERS(writer, text_index(writer, line->file), line->line);
		string(writer, NULL, line->text);
		end(writer, ']');
	}
	end(writer, ']');
}

static void thread_name(struct writer *writer, const char *key, uint32_t id)
{
	const struct track *track = catalog_track(writer->profile->catalog, id);
	g_autoptr(GString) name = g_string_new(NULL);
	g_string_printf(name, "%s %u", track->thread_name, track->tid);
	if (track->fiber)
		g_string_append_printf(name, ", fiber %u", track->fiber);
	string(writer, key, name->str);
}

static void write_timeline(struct writer *writer, const struct activity *activity)
{
	const struct profile *profile = writer->profile;
	const struct call *call = profile->timeline;
	uint32_t calls_left = profile->timeline_count;
	number(writer, "timelineFloor", profile->timeline_floor);
	number(writer, "activityBin", UINT64_C(1) << activity->bin_bits);
	begin(writer, "tracks", '[');
	for (uint32_t id = 0; id < profile->catalog->tracks->len; id++) {
		const uint32_t *bins =
			id < activity->tracks->len ? activity->tracks->pdata[id] : NULL;
		if (!bins && !(calls_left && call->track == id))
			continue;
		begin(writer, NULL, '{');
		thread_name(writer, "name", id);
		begin(writer, "calls", '[');
		for (; calls_left && call->track == id; call++, calls_left--)
			NUMBERS(writer, elapsed(writer, call->start), elapsed(writer, call->end),
				call->duration, call->function, call->depth, call->exit);
		end(writer, ']');
		begin(writer, "activity", '[');
		for (unsigned i = 0; bins && i < ACTIVITY_BINS; i++)
			number(writer, NULL, bins[i]);
		end(writer, ']');
		end(writer, '}');
	}
	end(writer, ']');
	begin(writer, "resident", '[');
	for (uint32_t i = 0; i < profile->resident_count; i++)
		NUMBERS(writer, elapsed(writer, profile->resident[i].time),
			profile->resident[i].bytes);
	end(writer, ']');
}

static void write_values(struct writer *writer, const char *values)
{
	g_auto(GStrv) items = g_strsplit(values ? values : "", "\n", -1);
	for (char **item = items; *item; item++) {
		g_autofree char *printable = text_printable(*item);
		if (*printable)
			string(writer, NULL, printable);
	}
}

static void write_rows_inside(struct writer *writer, const struct profile *inside, enum column key)
{
	g_autoptr(GPtrArray) rows = profile_sorted_rows(inside, key);
	begin(writer, column_info(key)->name, '[');
	for (unsigned i = 0; i < MIN(rows->len, SLOW_ROW_LIMIT); i++) {
		const struct function_profile *row = rows->pdata[i];
		uint64_t value;
		if (column_value(inside, row, key, &value) && value)
			NUMBERS(writer, row->function, value, row->total[COST_CALLS]);
	}
	end(writer, ']');
}

static void write_inside(struct writer *writer, const struct slow_call *slow)
{
	const struct function_profile *row = profile_function(slow->profile, slow->call.function);
	begin(writer, "split", '{');
	for (enum column column = COLUMN_RUNNING; row && column < COLUMN_WAITED + WAIT_KINDS;
	     column++) {
		uint64_t value;
		if (column_value(slow->profile, row, column, &value) && value)
			number(writer, column_info(column)->name, value);
	}
	end(writer, '}');
	begin(writer, "inside", '{');
	write_rows_inside(writer, slow->profile, COLUMN_TOTAL);
	write_rows_inside(writer, slow->profile, COLUMN_SELF_CPU);
	write_rows_inside(writer, slow->profile, COLUMN_WAIT);
	end(writer, '}');
}

static void write_slow_call(struct writer *writer, const struct slow_call *slow)
{
	const struct catalog *catalog = writer->profile->catalog;
	begin(writer, NULL, '{');
	number(writer, "id", slow->call.function);
	thread_name(writer, "thread", slow->call.track);
	number(writer, "start", elapsed(writer, slow->call.start));
	number(writer, "duration", slow->call.duration);
	number(writer, "exit", slow->call.exit);
	begin(writer, "values", '[');
	write_values(writer, slow->arguments);
	write_values(writer, slow->result);
	end(writer, ']');
	begin(writer, "stack", '[');
	for (uint32_t id = slow->stack; id; id = catalog_stack(catalog, id)->caller) {
		const struct location *location =
			catalog_location(catalog, catalog_stack(catalog, id)->location);
		NUMBERS(writer,
			text_index(writer, catalog_function(catalog, location->function)->name),
			text_index(writer, location->file), location->line);
	}
	end(writer, ']');
	if (slow->profile)
		write_inside(writer, slow);
	end(writer, '}');
}

static void write_slow_calls(struct writer *writer, const struct slow_calls *slow)
{
	begin(writer, "slow", '{');
	number(writer, "threshold", slow->options.threshold);
	number(writer, "count", slow->count);
	begin(writer, "calls", '[');
	GSequenceIter *at = g_sequence_get_begin_iter(slow->kept);
	for (unsigned i = 0; i < SLOW_CALL_LIMIT && !g_sequence_iter_is_end(at); i++) {
		write_slow_call(writer, g_sequence_get(at));
		at = g_sequence_iter_next(at);
	}
	end(writer, ']');
	end(writer, '}');
}

static void write_data(const struct export_job *job)
{
	g_autoptr(GHashTable) texts = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) text_list = g_ptr_array_new();
	struct writer writer = {
		.out = job->output,
		.profile = job->profile,
		.costs = cost_list(job->profile, job->options->cost),
		.texts = texts,
		.text_list = text_list,
		.first = true,
	};
	begin(&writer, NULL, '{');
	write_run(&writer);
	write_costs(&writer);
	write_graph(&writer);
	write_lines(&writer);
	write_timeline(&writer, job->state);
	if (job->slow_calls)
		write_slow_calls(&writer, job->slow_calls);
	begin(&writer, "texts", '[');
	for (unsigned i = 0; i < text_list->len; i++)
		string(&writer, NULL, text_list->pdata[i]);
	end(&writer, ']');
	end(&writer, '}');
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
