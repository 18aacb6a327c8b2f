/* One function at a time: its callers and callees, and how long its calls took. */
#include "base/order.h"
#include "export/views.h"

#define EDGE_ROWS 10
#define BAR_WIDTH 40

static int costliest_first(const void *one, const void *other)
{
	static const enum cost costs[] = { COST_TIME, COST_CALLS, COST_CPU, COST_WAIT };
	const struct edge *a = *(void *const *)one, *b = *(void *const *)other;
	int order = 0;
	for (size_t i = 0; !order && i < G_N_ELEMENTS(costs); i++)
		order = ORDER(b->total[costs[i]], a->total[costs[i]]);
	return order;
}

static void add_edge_row(struct grid *grid, const struct profile *profile, const struct edge *edge,
			 bool incoming)
{
	grid_nonzero(grid, "CALLS", UNIT_COUNT, edge->total[COST_CALLS]);
	grid_nonzero(grid, "TOTAL", UNIT_TIME,
		     edge->total[COST_CALLS] ? edge->total[COST_TIME] : 0);
	grid_stack_costs(grid, edge->total);
	const struct function_profile *other =
		profile_function(profile, incoming ? edge->caller : edge->callee);
	g_autofree char *place =
		edge->line ? source_place(profile->catalog, edge->caller, edge->file, edge->line)
			   : NULL;
	grid_label(grid, (struct label){ incoming ? "from " : "to   ",
					 other ? other->name : "(an unknown caller)", place });
}

/* Returns how many did not fit. */
static uint32_t add_edge_rows(const struct view *view, struct grid *grid,
			      const struct function_profile *row, bool incoming)
{
	const struct profile *profile = view->profile;
	g_autoptr(GPtrArray) edges = g_ptr_array_new();
	for (const struct edge *edge = incoming ? row->edges_in : row->edges_out; edge;
	     edge = incoming ? edge->next_in : edge->next_out) {
		bool shows = edge->total[COST_CALLS] || edge->total[COST_CPU] ||
			     edge->total[COST_WAIT] || edge->total[COST_ALLOCATED];
		if (shows)
			g_ptr_array_add(edges, (void *)edge);
	}
	g_ptr_array_sort(edges, costliest_first);
	uint32_t shown = MIN(edges->len, MAX(view->top, EDGE_ROWS));
	for (uint32_t i = 0; i < shown; i++)
		add_edge_row(grid, profile, edges->pdata[i], incoming);
	return edges->len - shown;
}

static void heading_for(const struct view *view, const char *title,
			const struct function_profile *row)
{
	g_autofree char *name =
		name_shortened(row->name, view->page->width - text_width(title) - 1);
	page_heading(view->page, "%s %s", title, name);
}

void view_callers(const struct view *view, const struct function_profile *row)
{
	g_autoptr(Grid) grid = grid_create("FUNCTION AND CALL SITE");
	uint32_t hidden = add_edge_rows(view, grid, row, true);
	hidden += add_edge_rows(view, grid, row, false);
	if (!row->depth)
		return;
	heading_for(view, "Callers and callees of", row);
	page_grid(view->page, 0, grid);
	page_hidden(view->page, hidden, "call site");
}

static char *bar(const struct page *page, uint64_t count, uint64_t most)
{
	int length = (int)((double)count / (double)most * MIN(BAR_WIDTH, page->width / 2));
	GString *bar = g_string_new(count && !length ? "." : "");
	for (int i = 0; i < length; i++)
		g_string_append(bar, page->unicode ? "█" : "#");
	return g_string_free(bar, FALSE);
}

void view_histogram(const struct view *view, const struct function_profile *row)
{
	const struct histogram *durations = row->durations;
	if (!durations->count)
		return;
	/* Bin n has the durations that are n bits long. */
	unsigned first = g_bit_storage(durations->min),
		 last = MIN(g_bit_storage(durations->max), 63);
	uint64_t counts[64], below = 0, most = 1;
	for (unsigned bin = first; bin <= last; bin++) {
		counts[bin] = histogram_count_to(durations, (UINT64_C(1) << bin) - 1) - below;
		below += counts[bin];
		most = MAX(most, counts[bin]);
	}
	g_autoptr(Grid) grid = grid_create("");
	for (unsigned bin = first; bin <= last; bin++) {
		grid_quantity(grid, "FROM", UNIT_TIME, bin > 1 ? UINT64_C(1) << (bin - 1) : 0);
		grid_quantity(grid, "TO", UNIT_TIME, UINT64_C(1) << bin);
		grid_quantity(grid, "CALLS", UNIT_COUNT, counts[bin]);
		grid_share(grid, "SHARE", counts[bin], durations->count);
		g_autofree char *length = bar(view->page, counts[bin], most);
		grid_label(grid, (struct label){ .name = length, .verbatim = true });
	}
	heading_for(view, "Durations of", row);
	page_grid(view->page, 0, grid);
}
