#include "top/board.h"

#include "base/order.h"
#include "base/system.h"
#include "export/views.h"

#include <math.h>
#include <string.h>

#define entry_at(board, index) (&g_array_index((board)->entries, struct board_entry, index))

struct board board_create(struct live *live)
{
	return (struct board){ .live = live,
			       .filter = g_string_new(NULL),
			       .entries = g_array_new(FALSE, FALSE, sizeof(struct board_entry)) };
}

void board_clear(struct board *board)
{
	g_string_free(board->filter, TRUE);
	g_array_unref(board->entries);
}

const char *board_order_name(const struct board *board)
{
	static const char *const names[BOARD_ORDERS] = { "self CPU", "CPU", "time",
							 "calls",    "p99", "name" };
	return names[board->order];
}

static void add_entry(struct board *board, uint32_t function, bool callee)
{
	const struct function_profile *row = profile_function(board->live->profile, function);
	if (!row || !(row->traced || row->total[COST_SAMPLES] || board->view == BOARD_CALLERS))
		return;
	const struct live_function *latest = live_function(board->live, function);
	struct board_entry entry = { row, callee, latest->traced };
	if (board->order < RATES)
		entry.key = latest->rates[board->order];
	else if (board->order == ORDER_P99)
		entry.key = (double)latest->p99;
	g_array_append_val(board->entries, entry);
}

/* The call sites of one pair of functions are next to each other. */
static void add_neighbours(struct board *board)
{
	const struct function_profile *subject =
		profile_function(board->live->profile, board->subject);
	for (const struct edge *edge = subject->edges_in; edge; edge = edge->next_in)
		if (!edge->next_in || edge->next_in->caller != edge->caller)
			add_entry(board, edge->caller, false);
	for (const struct edge *edge = subject->edges_out; edge; edge = edge->next_out)
		if (!edge->next_out || edge->next_out->callee != edge->callee)
			add_entry(board, edge->callee, true);
}

static int in_board_order(const void *one, const void *other, void *data)
{
	const struct board_entry *a = one, *b = other;
	const struct board *board = data;
	int order = ORDER(a->callee, b->callee) ?: ORDER(b->traced, a->traced);
	if (!order && board->order != ORDER_NAME)
		order = ORDER(b->key, a->key)
				?: ORDER(b->row->total[COST_CPU], a->row->total[COST_CPU]);
	return order ?: strcmp(a->row->name, b->row->name);
}

void board_refresh(struct board *board)
{
	const struct profile *profile = board->live->profile;
	g_array_set_size(board->entries, 0);
	if (board->view == BOARD_CALLERS)
		add_neighbours(board);
	else if (board->view == BOARD_HISTOGRAM)
		add_entry(board, board->subject, false);
	for (uint32_t i = 0; board->view == BOARD_TABLE && i < profile->function_count; i++)
		if (strcasestr(profile->functions[i].name, board->filter->str))
			add_entry(board, profile->functions[i].function, false);
	g_array_sort_with_data(board->entries, in_board_order, board);
}

static uint32_t selected_index(const struct board *board)
{
	for (uint32_t i = 0; i < board->entries->len; i++)
		if (entry_at(board, i)->row->function == board->selected &&
		    entry_at(board, i)->callee == board->callee_selected)
			return i;
	return 0;
}

const struct function_profile *board_selection(const struct board *board)
{
	return board->entries->len ? entry_at(board, selected_index(board))->row : NULL;
}

void board_move(struct board *board, int rows)
{
	if (!board->entries->len)
		return;
	int64_t index = (int64_t)selected_index(board) + rows;
	const struct board_entry *entry = entry_at(board, CLAMP(index, 0, board->entries->len - 1));
	board->selected = entry->row->function;
	board->callee_selected = entry->callee;
}

void board_open(struct board *board, enum board_view view)
{
	const struct function_profile *selection = board_selection(board);
	if (view != BOARD_TABLE && !selection)
		return;
	if (view != BOARD_TABLE)
		board->subject = selection->function;
	if (view != BOARD_TABLE || board->view != BOARD_TABLE)
		board->selected = board->subject;
	board->callee_selected = false;
	board->view = view;
	board->first_shown = 0;
	board_refresh(board);
}

static void add_sparkline(struct grid *grid, const struct page *page, const float *history)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	static const char *const letters[] = { " ", ".", ":", "-", "=", "+", "*", "#" };
	float most = 1;
	for (int i = 0; i < HISTORY_SECONDS; i++)
		most = MAX(most, history[i]);
	g_autoptr(GString) line = g_string_new(NULL);
	for (int i = 0; i < HISTORY_SECONDS; i++)
		g_string_append(line, (page->unicode ? blocks
						     : letters)[(int)ceilf(history[i] / most * 7)]);
	grid_cell(grid, "LAST 10 S", "%s", line->str);
}

static void add_entry_row(const struct board *board, const struct page *page, struct grid *grid,
			  const struct board_entry *entry)
{
	const struct live_function *latest = live_function(board->live, entry->row->function);
	grid_share(grid, "~SELF", (uint64_t)latest->rates[RATE_SELF_CPU], SECOND);
	grid_share(grid, "~CPU", (uint64_t)latest->rates[RATE_CPU], SECOND);
	bool traced = latest->traced, timed = traced && latest->timed;
	grid_cell(grid, "TIME/S", "%s", traced ? text_duration(latest->rates[RATE_TIME]).text : "");
	grid_cell(grid, "CALLS/S", "%s", traced ? text_count(latest->rates[RATE_CALLS]).text : "");
	grid_cell(grid, "P50", "%s", timed ? text_duration((double)latest->p50).text : "");
	grid_cell(grid, "P99", "%s", timed ? text_duration((double)latest->p99).text : "");
	add_sparkline(grid, page, latest->history);
	const struct catalog *catalog = board->live->profile->catalog;
	const struct function *function = catalog_function(catalog, entry->row->function);
	g_autofree char *place =
		source_place(catalog, entry->row->function, function->file, function->line);
	const char *prefix = entry->callee ? "to   " : "from ";
	grid_label(grid, (struct label){ board->view == BOARD_CALLERS ? prefix : "",
					 entry->row->name, place });
}

static void draw_details(const struct board *board, struct page *page)
{
	const struct profile *profile = board->live->profile;
	const struct function_profile *subject = profile_function(profile, board->subject);
	struct view view = { page, profile };
	if (board->view == BOARD_CALLERS)
		view_callers(&view, subject);
	else if (subject->durations->count)
		view_histogram(&view, subject);
	else
		page_heading(page, "No call of it has been timed yet: t starts tracing it");
}

int board_draw(struct board *board, struct page *page, int height)
{
	uint32_t rows = MAX((board->view == BOARD_TABLE ? height : height / 2) - 1, 1);
	uint32_t selected = selected_index(board);
	board->first_shown =
		CLAMP(board->first_shown, selected + 1 - MIN(selected + 1, rows), selected);
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	for (uint32_t i = board->first_shown;
	     i < MIN(board->entries->len, board->first_shown + rows); i++)
		add_entry_row(board, page, grid, entry_at(board, i));
	page_grid(page, 0, grid);
	if (board->view != BOARD_TABLE)
		draw_details(board, page);
	else if (!board->entries->len)
		page_paragraph(page, 0, STYLE_DIM, "%s",
			       board->filter->len ? "No function matches the filter."
						  : "Waiting for the target to run...");
	return board->entries->len ? (int)(selected - board->first_shown) + 1 : -1;
}
