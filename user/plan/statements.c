/* The line table, reduced to where the function's own statements begin. */
#include "plan/function.h"

#define DEEPEST_INLINING 32

/* An optimizing GCC marks exactly where each statement begins, often in a row of its own. */
static bool marks_statements(const GArray *rows)
{
	for (size_t i = 1; i < rows->len; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);
		if (row[-1].address == row->address && row[-1].is_statement && !row->is_statement)
			return true;
	}
	return false;
}

/* Other compilers mark only the first of a run of rows with one line. */
static void extend_statements(GArray *rows)
{
	for (size_t i = 1; i < rows->len; i++) {
		struct line_row *row = &g_array_index(rows, struct line_row, i);
		row->is_statement |= row[-1].is_statement && row[-1].line == row->line;
	}
}

bool inlined_at(struct binary *binary, uint64_t address, struct source_frame *outermost)
{
	struct source_frame frames[DEEPEST_INLINING];
	size_t count = binary_frames_at(binary, address, frames, G_N_ELEMENTS(frames));
	*outermost = count ? frames[0] : (struct source_frame){ 0 };
	return count > 1;
}

static uint32_t last_line_of(struct binary *binary, const GArray *rows,
			     const struct source_function *function)
{
	uint32_t last = function->line;
	for (size_t i = 0; i < rows->len; i++) {
		struct source_frame frame;
		inlined_at(binary, g_array_index(rows, struct line_row, i).address, &frame);
		if (!g_strcmp0(frame.file, function->file))
			last = MAX(last, frame.line);
	}
	return last;
}

GArray *own_statements(struct binary *binary, struct code code,
		       const struct source_function *function)
{
	GArray *rows = binary_line_rows(binary, (struct code_range){ code.address, code.size });
	if (!marks_statements(rows))
		extend_statements(rows);
	uint32_t last = last_line_of(binary, rows, function);
	g_autoptr(GHashTable) begun = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) foreign = g_ptr_array_new();
	for (size_t i = 0; i < rows->len; i++) {
		struct line_row *row = &g_array_index(rows, struct line_row, i);
		if (g_strcmp0(row->file, function->file) || row->line < function->line ||
		    row->line > last)
			g_ptr_array_add(foreign, row);
		else if (row->is_statement)
			g_hash_table_add(begun, GUINT_TO_POINTER(row->line));
	}
	/* Inlined code stands for the line of its call, if nothing else does. */
	for (size_t i = 0; i < foreign->len; i++) {
		struct line_row *row = foreign->pdata[i];
		struct source_frame call;
		bool inlined = inlined_at(binary, row->address, &call);
		row->is_statement =
			inlined ? !g_hash_table_contains(begun, GUINT_TO_POINTER(call.line))
				: row->is_statement && row->line == call.line;
		row->file = call.file;
		row->line = call.line;
	}
	return rows;
}
