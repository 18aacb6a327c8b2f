/* The slow calls in the HTML report's data. */
#include "export/html.h"

#include "export/places.h"

#define SLOW_CALL_LIMIT 200
#define SLOW_ROW_LIMIT 12

static void write_values(struct html_writer *writer, const char *values)
{
	g_auto(GStrv) items = values_split(values);
	for (char **item = items; *item; item++)
		json_string(&writer->json, NULL, *item);
}

static void write_rows_inside(struct html_writer *writer, const struct profile *inside,
			      enum column key)
{
	g_autoptr(GPtrArray) rows = profile_sorted_rows(inside, key);
	json_begin(&writer->json, column_info(key)->name, '[');
	for (unsigned i = 0; i < MIN(rows->len, SLOW_ROW_LIMIT); i++) {
		const struct function_profile *row = rows->pdata[i];
		uint64_t value;
		if (column_value(inside, row, key, &value) && value)
			JSON_NUMBERS(&writer->json, row->function, value, row->total[COST_CALLS]);
	}
	json_end(&writer->json, ']');
}

/* Leaves out the kernel's frames, and those above the function named by outermost, if any. */
static void write_stack(struct html_writer *writer, const char *key, uint32_t stack,
			uint32_t outermost)
{
	const struct catalog *catalog = writer->profile->catalog;
	json_begin(&writer->json, key, '[');
	for (uint32_t id = stack; id; id = catalog_stack(catalog, id)->caller) {
		const struct location *location = catalog_frame(catalog, id);
		const struct function *function = catalog_function(catalog, location->function);
		if (function->kind != FUNCTION_KERNEL)
			JSON_NUMBERS(&writer->json, html_text_index(writer, function->name),
				     html_text_index(writer, location->file), location->line);
		if (location->function == outermost)
			break;
	}
	json_end(&writer->json, ']');
}

static void write_waits(struct html_writer *writer, const struct slow_call *slow)
{
	g_autoptr(GArray) waits = waiting_places(slow->profile);
	uint32_t count = places_rank(waits, COST_WAIT);
	json_begin(&writer->json, "waits", '[');
	for (unsigned i = 0; i < MIN(count, SLOW_ROW_LIMIT); i++) {
		const struct stack_profile *wait = &g_array_index(waits, struct stack_profile, i);
		json_begin(&writer->json, NULL, '{');
		json_number(&writer->json, "time", wait->self[COST_WAIT]);
		write_stack(writer, "stack", wait->stack, slow->call.function);
		json_end(&writer->json, '}');
	}
	json_end(&writer->json, ']');
}

static void write_inside(struct html_writer *writer, const struct slow_call *slow)
{
	const struct function_profile *row = profile_function(slow->profile, slow->call.function);
	json_begin(&writer->json, "split", '{');
	for (enum column column = COLUMN_RUNNING; row && column < COLUMN_WAITED + WAIT_KINDS;
	     column++) {
		uint64_t value;
		if (column_value(slow->profile, row, column, &value) && value)
			json_number(&writer->json, column_info(column)->name, value);
	}
	json_end(&writer->json, '}');
	json_begin(&writer->json, "inside", '{');
	write_rows_inside(writer, slow->profile, COLUMN_TOTAL);
	write_rows_inside(writer, slow->profile, COLUMN_SELF_CPU);
	json_end(&writer->json, '}');
	write_waits(writer, slow);
}

static void write_slow_call(struct html_writer *writer, const struct slow_call *slow)
{
	json_begin(&writer->json, NULL, '{');
	json_number(&writer->json, "id", slow->call.function);
	html_thread_name(writer, "thread", slow->call.track);
	json_number(&writer->json, "start", html_elapsed(writer, slow->call.start));
	json_number(&writer->json, "duration", slow->call.duration);
	json_number(&writer->json, "exit", slow->call.exit);
	json_begin(&writer->json, "values", '[');
	write_values(writer, slow->arguments);
	write_values(writer, slow->result);
	json_end(&writer->json, ']');
	write_stack(writer, "stack", slow->stack, 0);
	if (slow->profile)
		write_inside(writer, slow);
	json_end(&writer->json, '}');
}

void html_write_slow_calls(struct html_writer *writer, const struct slow_calls *slow)
{
	json_begin(&writer->json, "slow", '{');
	json_number(&writer->json, "threshold", slow->options.threshold);
	json_number(&writer->json, "count", slow->count);
	json_begin(&writer->json, "calls", '[');
	GSequenceIter *at = g_sequence_get_begin_iter(slow->kept);
	for (unsigned i = 0; i < SLOW_CALL_LIMIT && !g_sequence_iter_is_end(at); i++) {
		write_slow_call(writer, g_sequence_get(at));
		at = g_sequence_iter_next(at);
	}
	json_end(&writer->json, ']');
	json_end(&writer->json, '}');
}
