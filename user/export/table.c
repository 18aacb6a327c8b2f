/* The function table as CSV and as text. */
#include "export/format.h"
#include "export/report.h"
#include "export/table.h"
#include "export/views.h"

void output_csv_cell(struct output *output, const char *text)
{
	/* A spreadsheet would run a cell that begins so as a formula. */
	char first = text[strspn(text, " ")];
	bool formula = first && strchr("=+-@", first);
	bool quoted = formula || strpbrk(text, ",\";");
	if (quoted)
		output_text(output, formula ? "\"'" : "\"");
	for (; *text; text++) {
		if (*text == '"')
			output_char(output, '"');
		output_char(output, *text);
	}
	if (quoted)
		output_char(output, '"');
}

static void write_csv_row(struct output *output, const struct profile *profile,
			  const struct function_profile *row)
{
	const struct function *function = catalog_function(profile->catalog, row->function);
	const char *names[] = { row->name, function->object, function->file };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		output_csv_cell(output, names[i]);
		output_char(output, ',');
	}
	if (function->line)
		output_uint(output, function->line);
	for (enum column column = 0; column < COLUMNS; column++) {
		uint64_t value;
		output_char(output, ',');
		if (column_value(profile, row, column, &value))
			output_uint(output, value);
		if (column == COLUMN_ALLOCATED) {
			output_char(output, ',');
			output_csv_cell(output, row->note);
		}
	}
	output_char(output, '\n');
}

static bool write_csv(struct export_job *job, GError **error)
{
	output_text(job->output, "function,object,file,line");
	for (enum column column = 0; column < COLUMNS; column++)
		output_printf(job->output, ",%s%s", column_info(column)->name,
			      column == COLUMN_ALLOCATED ? ",note" : "");
	output_char(job->output, '\n');
	g_autoptr(GPtrArray) rows =
		profile_sorted_rows(job->profile, report_sort_key(job->options));
	for (uint32_t i = 0; i < rows->len; i++)
		write_csv_row(job->output, job->profile, rows->pdata[i]);
	return true;
}

const struct format csv_format = {
	.name = "csv",
	.file_patterns = (const char *const[]){ "*.csv", NULL },
	.finish = write_csv,
};

static bool write_text(struct export_job *job, GError **error)
{
	g_auto(Page) page = page_create(output_is_stdout(job->output));
	view_report(&page, job, true);
	output_bytes(job->output, page.text->str, page.text->len);
	return true;
}

const struct format text_format = {
	.name = "txt",
	.file_patterns = (const char *const[]){ "*.txt", NULL },
	.finish = write_text,
};
