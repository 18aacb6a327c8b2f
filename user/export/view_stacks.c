/* The views of what stacks cost: where threads waited, and who allocated. */
#include "base/text.h"
#include "export/places.h"
#include "export/views.h"

#include <inttypes.h>
#include <string.h>

#define STACK_FRAMES 12
#define WAITING_STACKS 5
#define MEMORY_ROWS 10

/* The outer part of a stack, in which the standard library starts main or a thread. */
static uint32_t start_up_frames(const struct catalog *catalog, uint32_t stack)
{
	uint32_t start_up = 0;
	for (; stack; stack = catalog_stack(catalog, stack)->caller) {
		const struct function *function = stack_function(catalog, stack);
		if (!is_standard_library(function, catalog_frame(catalog, stack)->file))
			start_up = catalog_stack(catalog, stack)->caller;
		if (!strcmp(function->name, "main"))
			break;
	}
	return start_up;
}

void view_stack(struct page *page, const struct catalog *catalog, uint32_t stack, int most_frames)
{
	g_autoptr(Grid) grid = grid_create(NULL);
	stack = without_kernel_frames(catalog, stack);
	uint32_t end = start_up_frames(catalog, stack);
	for (int frames = 0; stack != end && frames < most_frames; frames++) {
		const struct location *at = catalog_frame(catalog, stack);
		const char *name = stack_function(catalog, stack)->name;
		uint32_t repeats = 0;
		for (; stack != end && catalog_frame(catalog, stack) == at; repeats++)
			stack = catalog_stack(catalog, stack)->caller;
		g_autofree char *count = repeats > 1 ? g_strdup_printf("%u x ", repeats) : NULL;
		g_autofree char *place = source_place(catalog, at->function, at->file, at->line);
		grid_label(grid, (struct label){ count, name, place });
	}
	if (stack != end)
		grid_label(grid, (struct label){ "..." });
	page_grid(page, 4, grid);
}

static void view_wait_table(const struct view *view)
{
	uint32_t hidden;
	g_autoptr(GPtrArray) rows = view_traced_rows(view, &hidden);
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	bool any = false;
	for (uint32_t i = 0; i < rows->len; i++) {
		const struct function_profile *row = rows->pdata[i];
		if (!row->total[COST_TIME])
			continue;
		grid_column(grid, view->profile, row, COLUMN_TOTAL);
		for (int column = COLUMN_RUNNING; column < COLUMN_WAITED + WAIT_KINDS; column++) {
			uint64_t time;
			column_value(view->profile, row, column, &time);
			grid_nonzero(grid, column_info(column)->heading, UNIT_TIME, time);
		}
		grid_label(grid, (struct label){ .name = row->name });
		any = true;
	}
	if (any)
		page_heading(view->page, "Running and waiting (RUNNABLE is waiting for a CPU)");
	page_grid(view->page, 0, grid);
}

static void view_waiting_stack(const struct view *view, const struct stack_profile *costs)
{
	static const char *const causes[WAIT_KINDS] = { "for a CPU", "on a lock", "on I/O",
							"asleep", "otherwise" };
	uint64_t time = costs->self[COST_WAIT];
	g_autoptr(GString) parts = g_string_new(NULL);
	for (int kind = WAIT_KINDS - 1; kind >= 0; kind--) {
		uint64_t part = costs->self[COST_WAITED + kind];
		if (part >= time - time / 20)
			g_string_printf(parts, ", %s", causes[kind]);
		else if (part > time / 20)
			g_string_append_printf(parts, ", %s %s", text_duration((double)part).text,
					       causes[kind]);
	}
	page_paragraph(view->page, 0, STYLE_PLAIN, "%s (%.1f%%)%s",
		       text_duration((double)time).text,
		       100 * (double)time / (double)view->profile->total[COST_WAIT], parts->str);
	view_stack(view->page, view->profile->catalog, costs->stack, STACK_FRAMES);
}

void view_waits(const struct view *view)
{
	const struct profile *profile = view->profile;
	if (!(profile->catalog->run.features & RUN_WAITS))
		return;
	view_wait_table(view);
	g_autoptr(GArray) places = waiting_places(profile);
	uint32_t count = places_rank(places, COST_WAIT);
	uint32_t shown = MIN(count, view->top ?: WAITING_STACKS);
	if (count)
		page_heading(view->page, "Off the CPU for %s, over all threads",
			     text_duration((double)profile->total[COST_WAIT]).text);
	for (uint32_t i = 0; i < shown; i++)
		view_waiting_stack(view, &g_array_index(places, struct stack_profile, i));
	page_hidden(view->page, count - shown, "stack");
}

static void view_allocating_lines(const struct view *view, GArray *places, enum cost bytes,
				  enum cost blocks)
{
	const struct catalog *catalog = view->profile->catalog;
	uint32_t count = places_rank(places, bytes);
	uint32_t shown = MIN(count, view->top ?: MEMORY_ROWS);
	g_autoptr(Grid) grid = grid_create("FUNCTION AND LINE");
	for (uint32_t i = 0; i < shown; i++) {
		const struct stack_profile *costs = &g_array_index(places, struct stack_profile, i);
		const struct location *at = catalog_frame(catalog, costs->stack);
		grid_quantity(grid, "BYTES", UNIT_BYTES, costs->self[bytes]);
		grid_share(grid, "SHARE", costs->self[bytes], view->profile->total[bytes]);
		if (blocks != COSTS)
			grid_quantity(grid, "COUNT", UNIT_COUNT, costs->self[blocks]);
		g_autofree char *place = source_place(catalog, at->function, at->file, at->line);
		const char *text = catalog_source_text(catalog, at->file, at->line);
		grid_label(grid,
			   (struct label){ .name = stack_function(catalog, costs->stack)->name,
					   .place = place,
					   .source = text ? text + strspn(text, " ") : NULL });
	}
	page_grid(view->page, 0, grid);
	page_hidden(view->page, count - shown, "line");
}

static void view_allocating_functions(const struct view *view)
{
	static const enum column columns[] = { COLUMN_ALLOCATED, COLUMN_ALLOCATIONS, COLUMN_PEAK,
					       COLUMN_LEAKED };
	bool heap_order = view->sort >= COLUMN_SELF_ALLOCATIONS || view->sort == COLUMN_ALLOCATIONS;
	g_autoptr(GPtrArray) rows =
		profile_sorted_rows(view->profile, heap_order ? view->sort : COLUMN_ALLOCATED);
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	uint32_t count = 0, limit = view->top ?: MEMORY_ROWS;
	for (uint32_t i = 0; i < rows->len; i++) {
		const struct function_profile *row = rows->pdata[i];
		const struct function *function =
			catalog_function(view->profile->catalog, row->function);
		bool passes_on = !row->self[COST_ALLOCATIONS] &&
				 is_standard_library(function, function->file);
		if (!row->total[COST_ALLOCATIONS] || passes_on || count++ >= limit)
			continue;
		for (size_t column = 0; column < G_N_ELEMENTS(columns); column++)
			grid_column(grid, view->profile, row, columns[column]);
		grid_function(grid, view->profile, row, NULL);
	}
	page_heading(view->page, "Allocated by function, callees included");
	page_grid(view->page, 0, grid);
	page_hidden(view->page, count - MIN(count, limit), "function");
}

void view_memory(const struct view *view)
{
	const struct profile *profile = view->profile;
	const uint64_t *total = profile->total;
	if (!(profile->catalog->run.features & RUN_MEMORY))
		return;
	page_heading(view->page, "Allocated: %s in %" PRIu64 " allocation%s",
		     text_bytes((double)total[COST_ALLOCATED]).text, total[COST_ALLOCATIONS],
		     plural(total[COST_ALLOCATIONS]));
	if (!total[COST_ALLOCATIONS])
		return;
	g_autoptr(GArray) places = allocating_places(profile);
	view_allocating_lines(view, places, COST_ALLOCATED, COST_ALLOCATIONS);
	page_heading(view->page, "Live at the peak: %s", text_bytes((double)total[COST_PEAK]).text);
	view_allocating_lines(view, places, COST_PEAK, COSTS);
	page_heading(view->page, "Still live at the end (leaks): %s in %" PRIu64 " block%s",
		     text_bytes((double)total[COST_LEAKED]).text, total[COST_LEAKED_BLOCKS],
		     plural(total[COST_LEAKED_BLOCKS]));
	view_allocating_lines(view, places, COST_LEAKED, COST_LEAKED_BLOCKS);
	view_allocating_functions(view);
}
