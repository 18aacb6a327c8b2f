/* The function table as JSON, with the run's totals and the traced call sites. */
#include "export/format.h"
#include "export/json.h"
#include "export/views.h"

static void write_run(struct json *json, const struct profile *profile)
{
	const struct run *run = &profile->catalog->run;
	const uint64_t *total = profile->total;
	bool heap = run->features & RUN_MEMORY, resident = profile->resident_count;
	json_begin(json, "run", '{');
	json_number(json, "duration_ns", profile->end - profile->begin);
	json_string(json, "label", run->label);
	json_string(json, "target", run->target);
	json_number(json, "calls", total[COST_CALLS]);
	json_number_if(json, "samples", run->frequency, total[COST_SAMPLES]);
	json_number_if(json, "cut_samples", run->frequency, profile->cut_samples);
	json_number(json, "lost", profile_lost(profile));
	json_number(json, "overhead_ns", profile->overhead);
	json_next(json, "raw");
	output_text(json->out, profile->raw ? "true" : "false");
	json_number_if(json, "alloc_count", heap, total[COST_ALLOCATIONS]);
	json_number_if(json, "alloc_bytes", heap, total[COST_ALLOCATED]);
	json_number_if(json, "peak_bytes", heap, total[COST_PEAK]);
	json_number_if(json, "leaked_bytes", heap, total[COST_LEAKED]);
	json_number_if(json, "resident_mean_bytes", resident, profile->resident_mean);
	json_number_if(json, "resident_peak_bytes", resident, profile->resident_peak);
	json_strings(json, "notes", profile->notes);
	json_end(json, '}');
}

static void write_row(struct json *json, const struct profile *profile,
		      const struct function_profile *row)
{
	const struct function *function = catalog_function(profile->catalog, row->function);
	json_begin_line(json);
	json_string(json, "function", row->name);
	json_string(json, "object", function->object);
	json_string(json, "file", function->file);
	json_number_if(json, "line", function->line, function->line);
	for (enum column column = 0; column < COLUMNS; column++) {
		uint64_t value;
		bool measured = column_value(profile, row, column, &value);
		json_number_if(json, column_info(column)->name, measured, value);
	}
	json_string(json, "note", row->note);
	json_end(json, '}');
}

static void write_call_site(struct json *json, const struct profile *profile,
			    const struct edge *edge)
{
	const struct function_profile *caller = profile_function(profile, edge->caller);
	json_begin_line(json);
	json_string(json, "caller", caller ? caller->name : "");
	json_string(json, "callee", profile_function(profile, edge->callee)->name);
	json_string(json, "file", edge->file);
	json_number_if(json, "line", edge->line, edge->line);
	json_number(json, "calls", edge->total[COST_CALLS]);
	json_number(json, "total_ns", edge->total[COST_TIME]);
	json_end(json, '}');
}

static bool write_table(struct export_job *job, GError **error)
{
	const struct profile *profile = job->profile;
	g_autoptr(GPtrArray) rows = profile_sorted_rows(profile, report_sort_key(job->options));
	struct json json = { job->output };
	json_begin(&json, NULL, '{');
	write_run(&json, profile);
	json_begin(&json, "functions", '[');
	for (uint32_t i = 0; i < rows->len; i++)
		write_row(&json, profile, rows->pdata[i]);
	json_end(&json, ']');
	json_begin(&json, "call_sites", '[');
	for (uint32_t i = 0; i < profile->edge_count; i++)
		if (profile->edges[i].total[COST_CALLS])
			write_call_site(&json, profile, &profile->edges[i]);
	json_end(&json, ']');
	json_end(&json, '}');
	output_char(job->output, '\n');
	return true;
}

const struct format table_json_format = {
	.name = "table-json",
	.file_patterns = (const char *const[]){ NULL },
	.finish = write_table,
};
