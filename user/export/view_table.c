/* The tables of functions, and the order in which a report's sections come. */
#include "base/text.h"
#include "export/format.h"
#include "export/report.h"
#include "export/views.h"
#include "profile/order.h"
#include "profile/threads.h"

#include <inttypes.h>

#define TRACED_ROWS 40
#define IDLE_ROWS 10
#define MANY_ROWS 3
#define SAMPLED_ROWS 25
#define SAMPLED_ROWS_BESIDE_TRACED 10
#define THREADS 20
#define ONE_TABLE_WIDTH 120

static GPtrArray *rows_that(const struct view *view, enum column key, uint32_t limit,
			    bool (*passes)(const struct function_profile *), uint32_t *hidden)
{
	g_autoptr(GPtrArray) all = profile_sorted_rows(view->profile, key);
	GPtrArray *rows = g_ptr_array_new();
	*hidden = 0;
	for (uint32_t i = 0; i < all->len; i++) {
		if (!passes(all->pdata[i]))
			continue;
		if (rows->len < (view->top ?: limit))
			g_ptr_array_add(rows, all->pdata[i]);
		else
			++*hidden;
	}
	return rows;
}

static bool is_traced(const struct function_profile *row)
{
	return row->traced || *row->note;
}

static bool was_called(const struct function_profile *row)
{
	return row->total[COST_CALLS] || row->total[COST_TIME] || *row->note;
}

/* A glob can match hundreds that never ran. They get one line, unless every row was asked for. */
static uint32_t idle_rows_left_out(const struct view *view)
{
	uint32_t count = 0;
	for (uint32_t i = 0; i < view->profile->function_count; i++)
		count += view->profile->functions[i].traced &&
			 !was_called(&view->profile->functions[i]);
	return count > IDLE_ROWS && view->top != UINT32_MAX ? count : 0;
}

static bool is_sampled(const struct function_profile *row)
{
	return row->total[COST_SAMPLES];
}

static bool is_sampled_itself(const struct function_profile *row)
{
	return row->self[COST_SAMPLES];
}

GPtrArray *view_traced_rows(const struct view *view, uint32_t *hidden)
{
	return rows_that(view, view->sort, TRACED_ROWS,
			 idle_rows_left_out(view) ? was_called : is_traced, hidden);
}

static enum column sampled_order(const struct view *view)
{
	if (!view->sort_given || view->sort == COLUMN_SELF)
		return COLUMN_SELF_SAMPLES;
	if (view->sort == COLUMN_TOTAL)
		return COLUMN_SAMPLES;
	bool applies = column_info(view->sort)->sampled || view->sort == COLUMN_NAME;
	return applies ? view->sort : COLUMN_SELF_SAMPLES;
}

static GPtrArray *view_sampled_rows(const struct view *view, uint32_t *hidden)
{
	bool traced = view->profile->total[COST_CALLS];
	enum column key = sampled_order(view);
	return rows_that(view, key, traced ? SAMPLED_ROWS_BESIDE_TRACED : SAMPLED_ROWS,
			 key == COLUMN_SELF_SAMPLES ? is_sampled_itself : is_sampled, hidden);
}

static void add_latencies(struct grid *grid, const struct profile *profile,
			  const struct function_profile *row)
{
	for (enum column column = COLUMN_MIN; column <= COLUMN_MAX; column++)
		grid_column(grid, profile, row, column);
}

static void view_latencies(const struct view *view, const GPtrArray *rows)
{
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	bool any = false;
	for (uint32_t i = 0; i < rows->len; i++) {
		const struct function_profile *row = rows->pdata[i];
		if (row->durations->count < 2)
			continue;
		add_latencies(grid, view->profile, row);
		grid_label(grid, (struct label){ .name = row->name });
		any = true;
	}
	if (any)
		page_heading(view->page, "Time per call");
	page_grid(view->page, 0, grid);
}

static bool was_traced_in_part(const struct function_profile *row)
{
	return row->note[row->brief_note];
}

/* What a table's rows have to say. What many of them would repeat is said once. */
struct table_notes {
	bool tracing_columns; /* stand for the clause on how long a row was traced */
	GPtrArray *texts;     /* by row */
	GPtrArray *footnotes;
};

static struct table_notes gather_notes(const GPtrArray *rows)
{
	uint32_t partial = 0;
	for (uint32_t i = 0; i < rows->len; i++)
		partial += was_traced_in_part(rows->pdata[i]);
	struct table_notes notes = { partial >= MANY_ROWS, g_ptr_array_new_with_free_func(g_free),
				     g_ptr_array_new() };
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	for (uint32_t i = 0; i < rows->len; i++) {
		const struct function_profile *row = rows->pdata[i];
		char *text = notes.tracing_columns ? g_strndup(row->note, row->brief_note)
						   : g_strdup(row->note);
		unsigned uses = GPOINTER_TO_UINT(g_hash_table_lookup(counts, text)) + 1;
		g_hash_table_insert(counts, text, GUINT_TO_POINTER(uses));
		g_ptr_array_add(notes.texts, text);
		if (*text && uses == MANY_ROWS)
			g_ptr_array_add(notes.footnotes, text);
	}
	return notes;
}

static void add_traced_row(const struct view *view, struct grid *grid,
			   const struct table_notes *notes, const struct function_profile *row,
			   const char *note)
{
	static const enum column columns[] = { COLUMN_CALLS, COLUMN_TOTAL, COLUMN_SELF,
					       COLUMN_MEAN };
	for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
		grid_column(grid, view->profile, row, columns[i]);
	if (view->page->width >= ONE_TABLE_WIDTH)
		add_latencies(grid, view->profile, row);
	grid_column(grid, view->profile, row, COLUMN_ALLOCATED);
	bool partial = notes->tracing_columns && was_traced_in_part(row);
	grid_nonzero(grid, "TRACED", UNIT_TIME, partial ? MAX(row->traced_for, 1) : 0);
	grid_nonzero(grid, "~CPU", UNIT_TIME, partial ? row->total[COST_CPU] : 0);
	unsigned footnote = 0;
	bool shared =
		g_ptr_array_find_with_equal_func(notes->footnotes, note, g_str_equal, &footnote);
	grid_nonzero(grid, "NOTE", UNIT_COUNT, shared ? footnote + 1 : 0);
	grid_function(grid, view->profile, row, shared ? NULL : note);
}

static void view_traced_table(const struct view *view, const GPtrArray *rows)
{
	struct table_notes notes = gather_notes(rows);
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	for (uint32_t i = 0; i < rows->len; i++)
		add_traced_row(view, grid, &notes, rows->pdata[i], notes.texts->pdata[i]);
	page_grid(view->page, 0, grid);
	for (uint32_t i = 0; i < notes.footnotes->len; i++)
		page_paragraph(view->page, 0, STYLE_WARNING, "Note %u: %s", i + 1,
			       (char *)notes.footnotes->pdata[i]);
	if (notes.tracing_columns)
		page_paragraph(
			view->page, 0, STYLE_WARNING,
			"TRACED: the row's probes were in for only that long, and its figures are "
			"for that time. ~CPU is for the whole run, from samples.");
	g_ptr_array_unref(notes.footnotes);
	g_ptr_array_unref(notes.texts);
}

void view_traced(const struct view *view)
{
	uint32_t hidden, idle = idle_rows_left_out(view);
	g_autoptr(GPtrArray) rows = view_traced_rows(view, &hidden);
	if (!rows->len && !idle)
		return;
	page_heading(view->page, "Traced calls");
	view_traced_table(view, rows);
	page_hidden(view->page, hidden, "function");
	if (idle)
		page_paragraph(view->page, 0, STYLE_DIM,
			       "%u traced functions were never called (--top 0 lists them)", idle);
	if (view->page->width < ONE_TABLE_WIDTH)
		view_latencies(view, rows);
}

void view_hotspots(const struct view *view)
{
	const uint64_t *total = view->profile->total;
	uint32_t hidden;
	g_autoptr(GPtrArray) rows = view_sampled_rows(view, &hidden);
	if (!rows->len)
		return;
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	for (uint32_t i = 0; i < rows->len; i++) {
		const struct function_profile *row = rows->pdata[i];
		grid_share(grid, "SELF%", row->self[COST_CPU], total[COST_CPU]);
		grid_nonzero(grid, "~SELF", UNIT_TIME, row->self[COST_CPU]);
		grid_share(grid, "TOTAL%", row->total[COST_CPU], total[COST_CPU]);
		grid_quantity(grid, "DEPTH", UNIT_COUNT, row->depth);
		grid_function(grid, view->profile, row, NULL);
	}
	page_heading(view->page, "Hotspots, estimated from %" PRIu64 " sample%s (~%s of CPU)",
		     total[COST_SAMPLES], plural(total[COST_SAMPLES]),
		     text_duration((double)total[COST_CPU]).text);
	page_grid(view->page, 0, grid);
	page_hidden(view->page, hidden, "function");
}

struct thread {
	const struct track *track;
	struct profile *profile;
};

static int busiest_first(const void *one, const void *other)
{
	const uint64_t *a = ((const struct thread *)one)->profile->total;
	const uint64_t *b = ((const struct thread *)other)->profile->total;
	return ORDER(b[COST_TIME], a[COST_TIME]) ?: ORDER(b[COST_CPU], a[COST_CPU]);
}

static void view_threads(const struct view *whole, const struct thread_profiles *collected)
{
	uint32_t count;
	const struct thread_profile *list = thread_profiles_list(collected, &count);
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct thread));
	for (uint32_t i = 0; i < count; i++) {
		struct thread thread = { catalog_track(whole->profile->catalog, list[i].track),
					 collector_profile(list[i].collector) };
		const uint64_t *total = thread.profile->total;
		if (total[COST_CALLS] || total[COST_TIME] || total[COST_SAMPLES])
			g_array_append_val(threads, thread);
		else
			profile_destroy(thread.profile);
	}
	g_array_sort(threads, busiest_first);
	uint32_t shown = MIN(threads->len, MAX(whole->top, THREADS));
	for (uint32_t i = 0; i < threads->len; i++) {
		const struct thread *thread = &g_array_index(threads, struct thread, i);
		g_autoptr(Profile) profile = thread->profile;
		if (i >= shown)
			continue;
		struct view view = *whole;
		view.profile = profile;
		page_heading(view.page, "== Thread %u (%s) of process %u (%s)", thread->track->tid,
			     thread->track->thread_name, thread->track->pid,
			     thread->track->process_name);
		view_traced(&view);
		view.top = view.top ?: SAMPLED_ROWS_BESIDE_TRACED;
		view_hotspots(&view);
	}
	page_hidden(whole->page, threads->len - shown, "thread");
}

/* A call that makes up most of one shown in full is in that one's tree already. */
static void list_slow_calls(const struct view *view, const GPtrArray *calls)
{
	g_autoptr(GHashTable) in_full = g_hash_table_new(NULL, NULL); /* track -> its last call */
	for (uint32_t i = 0; i < calls->len; i++) {
		struct slow_call *slow = calls->pdata[i];
		void *track = GUINT_TO_POINTER(slow->call.track);
		const struct slow_call *outer = g_hash_table_lookup(in_full, track);
		bool brief = outer && !slow->path && slow->call.end <= outer->call.end &&
			     slow->call.duration > outer->call.duration / 2;
		view_slow_call(view->page, view->profile->catalog, view->profile->begin, slow,
			       brief);
		if (!brief)
			g_hash_table_insert(in_full, track, slow);
	}
}

static void view_slow_calls(const struct view *view, const struct slow_calls *slow, bool list)
{
	g_autoptr(GPtrArray) calls = slow_calls_in_order(slow);
	if (list)
		list_slow_calls(view, calls);
	struct quantity threshold = text_duration((double)slow->options.threshold);
	if (!slow->count) {
		page_heading(view->page, "No call took %s or more", threshold.text);
		return;
	}
	page_heading(view->page, "%" PRIu64 " call%s took %s or more; the slowest took %s",
		     slow->count, plural(slow->count), threshold.text,
		     text_duration((double)slow->longest).text);
	if (slow->count > calls->len)
		page_paragraph(view->page, 0, STYLE_WARNING,
			       "Only the %s %u were kept: --slow-limit N raises that cap.",
			       slow->options.found ? "first" : "slowest", calls->len);
}

static void view_title(const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct run *run = &profile->catalog->run;
	g_autoptr(Grid) grid = grid_create(NULL);
	g_autofree char *prefix =
		g_strdup_printf("%s%s%s of ", run->label, *run->label ? ": " : "",
				text_duration((double)(profile->end - profile->begin)).text);
	grid_label(grid, (struct label){ prefix, run->target, .verbatim = true });
	page_grid(view->page, 0, grid);
	for (uint32_t id = 1; id < profile->catalog->remarks->len; id++) {
		if (catalog_remark(profile->catalog, id)->kind != REMARK_WITHIN)
			continue;
		page_paragraph(view->page, 0, STYLE_PLAIN,
			       "Every figure counts only what happened inside the --within calls.");
		break;
	}
}

static void view_notes(const struct view *view)
{
	const struct profile *profile = view->profile;
	if (!profile->function_count)
		page_heading(view->page, "Nothing was recorded: the target made no traced call and "
					 "was never sampled on a CPU");
	if (profile->notes->len || profile->resident_count)
		g_string_append_c(view->page->text, '\n');
	if (profile->resident_count)
		page_paragraph(view->page, 0, STYLE_PLAIN, "Resident memory: mean %s, peak %s.",
			       text_bytes((double)profile->resident_mean).text,
			       text_bytes((double)profile->resident_peak).text);
	for (uint32_t i = 0; i < profile->notes->len; i++) {
		const char *note = profile->notes->pdata[i];
		page_paragraph(view->page, 0, i < profile->loss_notes ? STYLE_WARNING : STYLE_PLAIN,
			       "%s", note);
	}
}

static void view_each_row(const struct view *view,
			  void (*show)(const struct view *, const struct function_profile *))
{
	uint32_t hidden;
	g_autoptr(GPtrArray) rows = view->profile->total[COST_CALLS]
					    ? view_traced_rows(view, &hidden)
					    : view_sampled_rows(view, &hidden);
	for (uint32_t i = 0; i < rows->len; i++)
		show(view, rows->pdata[i]);
}

void view_report(struct page *page, const struct export_job *job, bool with_slow_calls)
{
	const struct report_options *options = job->options;
	struct view view = { page, job->profile, report_sort_key(options), options->sort != NULL,
			     options->top };
	view_title(&view);
	view_traced(&view);
	view_hotspots(&view);
	if (options->tree) {
		page_heading(page, "Call tree");
		view_tree(&view, 0, 0);
	}
	if (options->callers)
		view_each_row(&view, view_callers);
	if (options->histogram)
		view_each_row(&view, view_histogram);
	if (job->threads)
		view_threads(&view, job->threads);
	view_waits(&view);
	view_memory(&view);
	view_lines(&view);
	if (job->slow_calls)
		view_slow_calls(&view, job->slow_calls, with_slow_calls);
	view_notes(&view);
}
