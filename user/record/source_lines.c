#include "record/source_lines.h"

#define TAB_WIDTH 8
#define LONGEST_LINE 500

struct source_lines {
	struct catalog *catalog;
	const struct record_options *options;
	GHashTable *binaries; /* function id -> struct binary */
	GHashTable *files; /* a catalog string -> struct source_file, during source_lines_add() */
	uint32_t remarks_seen, locations_seen;
};

struct source_file {
	GStrv lines;
	uint32_t count;
};

static void free_file(gpointer file)
{
	g_strfreev(((struct source_file *)file)->lines);
	g_free(file);
}

struct source_lines *source_lines_create(struct catalog *catalog,
					 const struct record_options *options)
{
	struct source_lines *lines = g_new(struct source_lines, 1);
	*lines = (struct source_lines){ catalog, options, g_hash_table_new(NULL, NULL),
					g_hash_table_new_full(NULL, NULL, NULL, free_file) };
	return lines;
}

void source_lines_destroy(struct source_lines *lines)
{
	g_hash_table_unref(lines->binaries);
	g_hash_table_unref(lines->files);
	g_free(lines);
}

void source_lines_know(struct source_lines *lines, uint32_t function, struct binary *binary)
{
	g_hash_table_insert(lines->binaries, GUINT_TO_POINTER(function), binary);
}

static char *expand_tabs(const char *text)
{
	GString *expanded = g_string_new(NULL);
	for (; *text && expanded->len < LONGEST_LINE; text++) {
		g_string_append_c(expanded, *text == '\t' ? ' ' : *text);
		while (*text == '\t' && expanded->len % TAB_WIDTH)
			g_string_append_c(expanded, ' ');
	}
	return g_string_free(expanded, FALSE);
}

void source_lines_copy(struct catalog *catalog, const char *path, char *const *lines,
		       uint32_t count, uint32_t first, uint32_t last)
{
	for (uint32_t line = MAX(first, 1); line <= MIN(last, count); line++) {
		g_autofree char *text = expand_tabs(lines[line - 1]);
		catalog_add_source_line(catalog, (struct source_line){ path, text, line });
	}
}

static void add_range(struct source_lines *lines, struct binary *binary, const char *path,
		      uint32_t first, uint32_t last)
{
	struct source_file *file = g_hash_table_lookup(lines->files, path);
	if (!file) {
		file = g_new(struct source_file, 1);
		file->lines = binary_read_source(binary, path, lines->options->source_maps);
		file->count = file->lines ? g_strv_length(file->lines) : 0;
		g_hash_table_insert(lines->files, (gpointer)path, file);
	}
	source_lines_copy(lines->catalog, path, file->lines, file->count, first, last);
}

/* The greatest line of the function itself that has code in one copy of it. */
static uint32_t last_line_in(struct binary *binary, const struct symbol *copy,
			     const struct function *function)
{
	g_autoptr(GArray) rows =
		binary_line_rows(binary, (struct code_range){ copy->address, copy->size });
	uint32_t last = 0;
	for (guint i = 0; i < rows->len; i++) {
		struct source_frame frame;
		if (binary_frames_at(binary, g_array_index(rows, struct line_row, i).address,
				     &frame, 1) &&
		    frame.function.line == function->line && !g_strcmp0(frame.file, function->file))
			last = MAX(last, frame.line);
	}
	return last;
}

static void add_function(struct source_lines *lines, uint32_t id)
{
	const struct function *function = catalog_function(lines->catalog, id);
	struct binary *binary = g_hash_table_lookup(lines->binaries, GUINT_TO_POINTER(id));
	if (!binary || !function->line)
		return;
	size_t count;
	const struct symbol *symbols = binary_symbols(binary, &count);
	uint32_t last = function->line;
	for (size_t i = 0; i < count; i++) {
		if (strcmp(binary_source_name(binary, &symbols[i]), function->name) != 0)
			continue;
		uint32_t line = last_line_in(binary, &symbols[i], function);
		last = MAX(last, line);
	}
	add_range(lines, binary, function->file, function->line, last);
}

static void add_location(struct source_lines *lines, const struct location *location)
{
	struct binary *binary =
		g_hash_table_lookup(lines->binaries, GUINT_TO_POINTER(location->function));
	if (binary && location->line)
		add_range(lines, binary, location->file, location->line, location->line);
}

void source_lines_add(struct source_lines *lines)
{
	const struct catalog *catalog = lines->catalog;
	for (; lines->remarks_seen < catalog->remarks->len; lines->remarks_seen++) {
		const struct remark *remark = catalog_remark(catalog, lines->remarks_seen);
		if (remark->kind == REMARK_LINES)
			add_function(lines, remark->function);
	}
	while (lines->options->memory && lines->locations_seen < catalog->locations->len)
		add_location(lines, catalog_location(catalog, lines->locations_seen++));
	g_hash_table_remove_all(lines->files);
}
