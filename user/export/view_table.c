/* The tables of functions: the traced ones, and the hotspots. */
#include "export/views.h"

#include <inttypes.h>

#define TRACED_ROWS 40
#define IDLE_ROWS 10
#define MANY_ROWS 3
#define SAMPLED_ROWS 25
#define SAMPLED_ROWS_BESIDE_TRACED 10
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

GPtrArray *view_sampled_rows(const struct view *view, uint32_t *hidden)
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
