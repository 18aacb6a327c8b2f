#include "export/grid.h"

#include <inttypes.h>
#include <string.h>

#define LEAST_LABEL_WIDTH 8
#define LEAST_NAME_WIDTH 28
#define ROOMY_LABEL_WIDTH 32

struct grid_column {
	const char *heading;
	int width; /* 0 while all its cells are blank */
};

struct grid {
	GStringChunk *strings;
	const char *label_heading;
	GArray *columns, *labels;
	GPtrArray *cells;
	uint32_t next_column;
};

struct grid *grid_create(const char *label_heading)
{
	struct grid *grid = g_new(struct grid, 1);
	*grid = (struct grid){
		.strings = g_string_chunk_new(1024),
		.label_heading = label_heading,
		.columns = g_array_new(FALSE, FALSE, sizeof(struct grid_column)),
		.labels = g_array_new(FALSE, FALSE, sizeof(struct label)),
		.cells = g_ptr_array_new(),
	};
	return grid;
}

void grid_destroy(struct grid *grid)
{
	g_string_chunk_free(grid->strings);
	g_array_unref(grid->columns);
	g_array_unref(grid->labels);
	g_ptr_array_unref(grid->cells);
	g_free(grid);
}

static char *kept(struct grid *grid, const char *text)
{
	return g_string_chunk_insert(grid->strings, text ? text : "");
}

void grid_cell(struct grid *grid, const char *heading, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!grid->labels->len)
		g_array_append_vals(grid->columns, &(struct grid_column){ kept(grid, heading) }, 1);
	struct grid_column *column =
		&g_array_index(grid->columns, struct grid_column, grid->next_column++);
	if (*text)
		column->width = MAX(column->width, MAX(text_width(text), text_width(heading)));
	g_ptr_array_add(grid->cells, kept(grid, text));
}

void grid_blank(struct grid *grid, const char *heading)
{
	grid_cell(grid, heading, "%s", "");
}

void grid_quantity(struct grid *grid, const char *heading, enum unit unit, uint64_t value)
{
	if (unit == UNIT_COUNT)
		grid_cell(grid, heading, "%" PRIu64, value);
	else
		grid_cell(grid, heading, "%s", unit_text(unit, (double)value).text);
}

void grid_nonzero(struct grid *grid, const char *heading, enum unit unit, uint64_t value)
{
	if (value)
		grid_quantity(grid, heading, unit, value);
	else
		grid_blank(grid, heading);
}

void grid_share(struct grid *grid, const char *heading, uint64_t part, uint64_t whole)
{
	if (part && whole)
		grid_cell(grid, heading, "%.1f%%", 100.0 * (double)part / (double)whole);
	else
		grid_blank(grid, heading);
}

void grid_column(struct grid *grid, const struct profile *profile,
		 const struct function_profile *row, enum column column)
{
	const struct column_info *info = column_info(column);
	uint64_t value;
	if (column_value(profile, row, column, &value))
		grid_quantity(grid, info->heading, info->unit, value);
	else
		grid_blank(grid, info->heading);
}

void grid_stack_costs(struct grid *grid, const uint64_t *costs)
{
	grid_nonzero(grid, "~CPU", UNIT_TIME, costs[COST_CPU]);
	grid_nonzero(grid, "WAIT", UNIT_TIME, costs[COST_WAIT]);
	grid_nonzero(grid, "BYTES", UNIT_BYTES, costs[COST_ALLOCATED]);
}

void grid_label(struct grid *grid, struct label label)
{
	label.prefix = kept(grid, label.prefix);
	label.name = kept(grid, label.name);
	label.place = kept(grid, label.place);
	label.note = kept(grid, label.note);
	label.source = kept(grid, label.source);
	g_array_append_val(grid->labels, label);
	grid->next_column = 0;
}

void grid_function(struct grid *grid, const struct profile *profile,
		   const struct function_profile *row, const char *note)
{
	const struct function *function = catalog_function(profile->catalog, row->function);
	g_autofree char *place =
		source_place(profile->catalog, row->function, function->file, function->line);
	grid_label(grid, (struct label){ .name = row->name, .place = place, .note = note });
}

static void append_label(struct page *page, const struct label *label, int room)
{
	room = MAX(room - text_width(label->prefix), LEAST_LABEL_WIDTH);
	int place_room = *label->place ? text_width(label->place) + 2 : 0;
	/* A line number is worth a part of a long name; an object's name is not. */
	int least = strchr(label->place, ':') ? LEAST_NAME_WIDTH : G_MAXINT;
	if (room - place_room < MIN(text_width(label->name), least))
		place_room = 0;
	g_autofree char *name = label->verbatim ? text_cut(label->name, room - place_room)
						: name_shortened(label->name, room - place_room);
	g_string_append(page->text, label->prefix);
	page_append(page, label->verbatim ? STYLE_PLAIN : STYLE_NAME, name, -1);
	if (place_room) {
		page_pad(page, 2);
		page_append(page, STYLE_DIM, label->place, -1);
	}
}

/* Returns the rest. Breaks after a space, if that wastes no more than half of the room. */
static const char *append_fitting(struct page *page, const char *text, int room)
{
	const char *end = text_fit(text, room);
	const char *space = *end ? memrchr(text, ' ', end - text) : NULL;
	end = space && space - text > room / 2 ? space + 1 : end;
	g_string_append_len(page->text, text, end - text);
	return end;
}

/* Source text is never cut: it begins on the row if that has no name, and goes on below. */
static void append_source(struct page *page, const struct label *label, int left)
{
	const char *text = label->source;
	int room = MAX(page->width - left, LEAST_NAME_WIDTH);
	if (!*label->name && !*label->place)
		text = append_fitting(page, text, room);
	for (page_end_line(page); *text; page_end_line(page)) {
		page_pad(page, left + 2);
		text = append_fitting(page, text, room - 2);
	}
}

static int figures_width(const struct grid *grid, int gap)
{
	int width = 0;
	for (uint32_t i = 0; i < grid->columns->len; i++) {
		int own = g_array_index(grid->columns, struct grid_column, i).width;
		width += own ? own + gap : 0;
	}
	return width;
}

/* cells is NULL for the headings. */
static void append_figures(struct page *page, const struct grid *grid, char *const *cells, int gap)
{
	for (uint32_t i = 0; i < grid->columns->len; i++) {
		const struct grid_column *column =
			&g_array_index(grid->columns, struct grid_column, i);
		const char *text = cells ? cells[i] : column->heading;
		if (!column->width)
			continue;
		page_pad(page, column->width - text_width(text));
		page_append(page, cells ? STYLE_PLAIN : STYLE_DIM, text, -1);
		page_pad(page, gap);
	}
}

void page_grid(struct page *page, int indent, const struct grid *grid)
{
	if (!grid->labels->len)
		return;
	int gap = page->width - indent - figures_width(grid, 2) >= ROOMY_LABEL_WIDTH ? 2 : 1;
	int left = indent + figures_width(grid, gap);
	if (grid->label_heading) {
		page_pad(page, indent);
		append_figures(page, grid, NULL, gap);
		page_append(page, STYLE_DIM, grid->label_heading, -1);
		page_end_line(page);
	}
	for (size_t row = 0; row < grid->labels->len; row++) {
		const struct label *label = &g_array_index(grid->labels, struct label, row);
		page_pad(page, indent);
		if (grid->columns->len)
			append_figures(page, grid,
				       (char **)grid->cells->pdata + row * grid->columns->len, gap);
		append_label(page, label, page->width - left);
		append_source(page, label, left);
		int note_indent = MIN(left + 2, page->width - text_width(label->note));
		page_paragraph(page, MAX(note_indent, indent + 4), STYLE_WARNING, "%s",
			       label->note);
	}
}
