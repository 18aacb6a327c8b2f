/* A function's source, with what each line cost. */
#include "base/text.h"
#include "export/views.h"

#include <inttypes.h>
#include <string.h>

#define MOST_QUIET_LINES 200 /* in a row, between lines that cost something */

struct listing {
	const struct catalog *catalog;
	const struct function_profile *row;
	const struct function *function;
	struct grid *grid;
	uint64_t time;	  /* that shares are of */
	size_t indent;	  /* of the function's first line */
	size_t narrowing; /* what deeper indents are divided by */
};

static uint64_t time_of(const uint64_t *costs)
{
	return costs[COST_CPU] + costs[COST_WAIT];
}

static void add_figures(const struct listing *listing, const struct line_profile *line)
{
	struct grid *grid = listing->grid;
	grid_nonzero(grid, "HITS", UNIT_COUNT, line->hits);
	grid_nonzero(grid, "~TIME", UNIT_TIME, time_of(line->total));
	grid_share(grid, "SHARE", time_of(line->total), listing->time);
	grid_nonzero(grid, "WAIT", UNIT_TIME, line->total[COST_WAIT]);
	grid_nonzero(grid, "GAINED", UNIT_BYTES, line->total[COST_ALLOCATED]);
	grid_nonzero(grid, "FREED", UNIT_BYTES, line->total[COST_FREED]);
	if (line->line)
		grid_quantity(grid, "LINE", UNIT_COUNT, line->line);
	else
		grid_cell(grid, "LINE", "?");
}

static void add_line(const struct listing *listing, const struct line_profile *line)
{
	add_figures(listing, line);
	const char *text = catalog_source_text(listing->catalog, line->file, line->line);
	if (text) {
		size_t spaces = strspn(text, " "), own = spaces - MIN(spaces, listing->indent);
		text += spaces - own / listing->narrowing;
	}
	g_autofree char *place =
		line->file == listing->function->file
			? NULL
			: source_place(listing->catalog, line->function, line->file, line->line);
	grid_label(listing->grid, (struct label){ .place = place, .source = text });
}

static const char *own_text(const struct listing *listing, uint32_t line)
{
	return catalog_source_text(listing->catalog, listing->function->file, line);
}

static void add_quiet_lines(const struct listing *listing, uint32_t first, uint32_t end)
{
	for (uint32_t line = first; line < end && line - first < MOST_QUIET_LINES; line++)
		if (own_text(listing, line))
			add_line(listing, &(struct line_profile){ listing->row->function,
								  listing->function->file, line });
}

/* Debug information does not say where a function ends, but its indentation does. */
static uint32_t end_of_function(const struct listing *listing, uint32_t line)
{
	const char *last = own_text(listing, line - 1);
	if (last && strspn(last, " ") <= listing->indent && last[strspn(last, " ")] == '}')
		return line;
	uint32_t end = line;
	for (const char *text; (text = own_text(listing, line)); line++) {
		size_t indent = strspn(text, " ");
		char first = text[indent];
		bool outdented = first && indent <= listing->indent;
		if (outdented && first != '{' && first != '#' && !g_str_has_suffix(text, ":"))
			return first == '}' ? line + 1 : end;
		if (outdented && listing->function->kind == FUNCTION_PYTHON)
			break;
		end = first ? line + 1 : end;
	}
	return end;
}

/* Indents of 8 would leave little room beside the figures. */
static size_t narrowing_of(const struct listing *listing)
{
	const char *text;
	for (uint32_t line = listing->function->line; (text = own_text(listing, line)); line++)
		if (strspn(text, " ") > listing->indent)
			return strspn(text, " ") - listing->indent == 8 ? 4 : 1;
	return 1;
}

static bool has_costs(const struct line_profile *line)
{
	return line->hits || time_of(line->total) || line->total[COST_ALLOCATED] ||
	       line->total[COST_FREED];
}

static void add_lines(const struct listing *listing, const struct line_profile *lines, size_t count)
{
	const struct function *function = listing->function;
	uint32_t next = function->line;
	for (size_t i = 0; i < count; i++) {
		const struct line_profile *line = &lines[i];
		if (line->file != function->file || !has_costs(line))
			continue;
		add_quiet_lines(listing, next, line->line);
		add_line(listing, line);
		next = MAX(next, line->line + 1);
	}
	add_quiet_lines(listing, next, end_of_function(listing, MAX(next, function->line + 1)));
	for (size_t i = 0; i < count; i++)
		if (lines[i].file != function->file && has_costs(&lines[i]))
			add_line(listing, &lines[i]);
}

/* What fell in the function's calls, but on none of its lines. */
static void add_frameless_costs(const struct listing *listing)
{
	struct line_profile rest = { listing->row->function };
	memcpy(rest.total, listing->row->total, sizeof rest.total);
	for (const struct edge *edge = listing->row->edges_in; edge; edge = edge->next_in)
		for (int cost = COST_SAMPLES; cost < COSTS; cost++)
			rest.total[cost] -= MIN(rest.total[cost], edge->total[cost]);
	if (!has_costs(&rest))
		return;
	add_figures(listing, &rest);
	grid_label(listing->grid, (struct label){ .place = "in a tail call or a cut stack" });
}

static void view_basis(const struct view *view, const struct function_profile *row)
{
	const struct run *run = &view->profile->catalog->run;
	g_autoptr(GString) basis = g_string_new(NULL);
	if (row->total[COST_CALLS])
		g_string_append_printf(basis, "%" PRIu64 " call%s took %s. ",
				       row->total[COST_CALLS], plural(row->total[COST_CALLS]),
				       text_duration((double)row->total[COST_TIME]).text);
	if (run->frequency)
		g_string_append_printf(basis,
				       "Line times include callees, and are estimated from %" PRIu64
				       " samples.",
				       row->total[COST_SAMPLES]);
	else
		g_string_append(basis, "Sampling was off, so lines have no CPU time.");
	if (!(run->features & RUN_WAITS) && row->total[COST_CPU] < row->total[COST_TIME] / 2)
		g_string_append(basis, " Time off the CPU is not in them: --waits adds it.");
	page_paragraph(view->page, 0, STYLE_PLAIN, "%s", basis->str);
}

static void view_function_lines(const struct view *view, const struct function_profile *row,
				const struct line_profile *lines, size_t count)
{
	const struct catalog *catalog = view->profile->catalog;
	const struct function *function = catalog_function(catalog, row->function);
	g_autoptr(Grid) grid = grid_create("SOURCE");
	struct listing listing = { catalog, row, function, grid, time_of(row->total) };
	const char *first = own_text(&listing, function->line);
	listing.indent = first ? strspn(first, " ") : 0;
	listing.narrowing = narrowing_of(&listing);
	add_lines(&listing, lines, count);
	add_frameless_costs(&listing);

	g_autofree char *name = name_shortened(row->name, view->page->width / 2);
	page_heading(view->page, "Lines of %s in %s", name,
		     *function->file ? function->file : function->object);
	view_basis(view, row);
	page_grid(view->page, 0, grid);
	if (!*function->file)
		page_paragraph(
			view->page, 0, STYLE_WARNING,
			"It has no line table: build it with -g, or install its debug symbols.");
	else if (!first)
		page_paragraph(
			view->page, 0, STYLE_DIM,
			"The source was not at hand: --source-map FROM=TO says where it is.");
}

void view_lines(const struct view *view)
{
	const struct profile *profile = view->profile;
	uint32_t end = 0;
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function_profile *row = &profile->functions[i];
		uint32_t first = end;
		while (end < profile->line_count && profile->lines[end].function == row->function)
			end++;
		if (row->lines)
			view_function_lines(view, row, end > first ? &profile->lines[first] : NULL,
					    end - first);
	}
}
