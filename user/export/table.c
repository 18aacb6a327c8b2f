/* The function table as CSV, as JSON and as text. */
#include "export/format.h"
#include "export/report.h"
#include "export/table.h"
#include "export/views.h"

#include <inttypes.h>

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

/* Every member but an object's first. */
static void member_name(struct output *output, const char *name)
{
	output_text(output, ", \"");
	output_text(output, name);
	output_text(output, "\": ");
}

static void member_text(struct output *output, const char *name, const char *text)
{
	member_name(output, name);
	output_json_string(output, text);
}

static void member_number(struct output *output, const char *name, bool known, uint64_t value)
{
	member_name(output, name);
	if (known)
		output_uint(output, value);
	else
		output_text(output, "null");
}

static void open_function(struct output *output, const struct profile *profile, const char *key,
			  uint32_t function)
{
	const struct function_profile *row = profile_function(profile, function);
	output_printf(output, "{\"%s\": ", key);
	output_json_string(output, row ? row->name : "");
}

static void write_json_row(struct output *output, const struct profile *profile,
			   const struct function_profile *row)
{
	const struct function *function = catalog_function(profile->catalog, row->function);
	open_function(output, profile, "function", row->function);
	member_text(output, "object", function->object);
	member_text(output, "file", function->file);
	member_number(output, "line", function->line, function->line);
	for (enum column column = 0; column < COLUMNS; column++) {
		uint64_t value;
		bool measured = column_value(profile, row, column, &value);
		member_number(output, column_info(column)->name, measured, value);
	}
	member_text(output, "note", row->note);
	output_char(output, '}');
}

static void write_json_call_sites(struct output *output, const struct profile *profile)
{
	const char *separator = "\n  ";
	for (uint32_t i = 0; i < profile->edge_count; i++) {
		const struct edge *edge = &profile->edges[i];
		if (!edge->total[COST_CALLS])
			continue;
		output_text(output, separator);
		open_function(output, profile, "caller", edge->caller);
		member_text(output, "callee", profile_function(profile, edge->callee)->name);
		member_text(output, "file", edge->file);
		member_number(output, "line", edge->line, edge->line);
		member_number(output, "calls", true, edge->total[COST_CALLS]);
		member_number(output, "total_ns", true, edge->total[COST_TIME]);
		output_char(output, '}');
		separator = ",\n  ";
	}
}

static void write_json_run(struct output *output, const struct profile *profile)
{
	const struct run *run = &profile->catalog->run;
	const uint64_t *total = profile->total;
	uint64_t lost = 0;
	for (int kind = 0; kind < LOSS_KINDS; kind++)
		lost += profile->lost[kind];
	output_printf(output, "{\"duration_ns\": %" PRIu64, profile->end - profile->begin);
	member_text(output, "label", run->label);
	member_text(output, "target", run->target);
	member_number(output, "calls", true, total[COST_CALLS]);
	member_number(output, "samples", run->frequency, total[COST_SAMPLES]);
	member_number(output, "cut_samples", run->frequency, profile->cut_samples);
	member_number(output, "lost", true, lost);
	member_number(output, "overhead_ns", true, profile->overhead);
	output_printf(output, ", \"raw\": %s", profile->raw ? "true" : "false");
	member_number(output, "alloc_count", run->features & RUN_MEMORY, total[COST_ALLOCATIONS]);
	member_number(output, "alloc_bytes", run->features & RUN_MEMORY, total[COST_ALLOCATED]);
	member_number(output, "peak_bytes", run->features & RUN_MEMORY, total[COST_PEAK]);
	member_number(output, "leaked_bytes", run->features & RUN_MEMORY, total[COST_LEAKED]);
	member_number(output, "resident_mean_bytes", profile->resident_count,
		      profile->resident_mean);
	member_number(output, "resident_peak_bytes", profile->resident_count,
		      profile->resident_peak);
	output_text(output, ", \"notes\": [");
	for (uint32_t i = 0; i < profile->notes->len; i++) {
		output_text(output, i ? ", " : "");
		output_json_string(output, profile->notes->pdata[i]);
	}
	output_text(output, "]}");
}

static bool write_json(struct export_job *job, GError **error)
{
	output_text(job->output, "{\"run\": ");
	write_json_run(job->output, job->profile);
	output_text(job->output, ",\n \"functions\": [");
	g_autoptr(GPtrArray) rows =
		profile_sorted_rows(job->profile, report_sort_key(job->options));
	for (uint32_t i = 0; i < rows->len; i++) {
		output_text(job->output, i ? ",\n  " : "\n  ");
		write_json_row(job->output, job->profile, rows->pdata[i]);
	}
	output_text(job->output, "],\n \"call_sites\": [");
	write_json_call_sites(job->output, job->profile);
	output_text(job->output, "]}\n");
	return true;
}

const struct format table_json_format = {
	.name = "table-json",
	.file_patterns = (const char *const[]){ NULL },
	.finish = write_json,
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
