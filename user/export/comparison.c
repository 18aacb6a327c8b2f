#include "export/comparison.h"

#include "export/grid.h"
#include "export/table.h"

#include <math.h>

#define ROWS 40
#define LABEL_WIDTH 16

static void add_change(struct grid *grid, const struct compared_cell *cell)
{
	const char *mark = cell->within_noise && cell->change != 0 ? "~" : "";
	if (!cell->compared)
		grid_blank(grid, "CHANGE");
	else if (cell->change == 0)
		grid_cell(grid, "CHANGE", "0%%");
	else if (isinf(cell->change))
		grid_cell(grid, "CHANGE", "%snew", mark);
	else
		grid_cell(grid, "CHANGE", "%s%+.*f%%", mark, cell->change < 10, 100 * cell->change);
}

void comparison_write_text(struct output *output, const struct comparison *comparison)
{
	const struct column_info *column = column_info(comparison->column);
	g_auto(Page) page = page_create(output_is_stdout(output));
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	bool partial = false;
	uint32_t shown = MIN(comparison->rows->len, comparison->top ?: ROWS);
	for (uint32_t i = 0; i < shown; i++) {
		const struct compared_row *row = comparison->rows->pdata[i];
		for (uint32_t run = 0; run < comparison->labels->len; run++) {
			const struct compared_cell *cell = &row->cells[run];
			g_autofree char *label =
				name_shortened(comparison->labels->pdata[run], LABEL_WIDTH);
			if (cell->partial)
				grid_cell(grid, label, ">%s",
					  unit_text(column->unit, (double)cell->value).text);
			else if (cell->measured)
				grid_quantity(grid, label, column->unit, cell->value);
			else
				grid_cell(grid, label, "-");
			add_change(grid, cell);
			partial |= cell->partial;
		}
		grid_label(grid, (struct label){ .name = row->name });
	}
	page_heading(&page, "%s%s by run, with the change from %s", column->name,
		     column->sampled ? " (sampled)" : "", (char *)comparison->labels->pdata[0]);
	page_grid(&page, 0, grid);
	page_hidden(&page, comparison->rows->len - shown, "function");
	g_string_append_c(page.text, '\n');
	page_paragraph(&page, 0, STYLE_DIM, "~ marks a change that is within the noise.");
	if (partial)
		page_paragraph(&page, 0, STYLE_WARNING,
			       "> marks a sum that the budget cut short: compare mean or p50.");
	output_bytes(output, page.text->str, page.text->len);
}

static void write_heading(struct output *output, const char *label, const char *suffix)
{
	g_autofree char *heading = g_strconcat(label, suffix, NULL);
	output_char(output, ',');
	output_csv_cell(output, heading);
}

static void write_row(struct output *output, const struct compared_row *row, uint32_t runs)
{
	output_csv_cell(output, row->name);
	output_char(output, ',');
	output_csv_cell(output, row->object);
	for (uint32_t run = 0; run < runs; run++) {
		output_char(output, ',');
		if (row->cells[run].measured)
			output_uint(output, row->cells[run].value);
	}
	for (uint32_t run = 1; run < runs; run++) {
		const struct compared_cell *cell = &row->cells[run];
		if (cell->compared)
			output_printf(output, ",%.2f,%d", 100 * cell->change, cell->within_noise);
		else
			output_text(output, ",,");
	}
	output_char(output, '\n');
}

void comparison_write_csv(struct output *output, const struct comparison *comparison)
{
	const GPtrArray *labels = comparison->labels;
	output_text(output, "function,object");
	for (uint32_t run = 0; run < labels->len; run++)
		write_heading(output, labels->pdata[run], "");
	for (uint32_t run = 1; run < labels->len; run++) {
		write_heading(output, labels->pdata[run], "_change_percent");
		write_heading(output, labels->pdata[run], "_within_noise");
	}
	output_char(output, '\n');
	for (uint32_t i = 0; i < comparison->rows->len; i++)
		write_row(output, comparison->rows->pdata[i], labels->len);
}
