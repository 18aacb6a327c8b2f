#include "cli/report_sources.h"

#include "binary/source_text.h"
#include "record/source_lines.h"

struct sources {
	struct catalog *catalog;
	char *const *path_maps;
	GHashTable *files; /* an interned path -> GPtrArray of its lines */
};

static void add_range(struct sources *sources, const char *path, uint32_t first, uint32_t last)
{
	GPtrArray *lines = g_hash_table_lookup(sources->files, path);
	if (!lines) {
		g_autofree char **read = source_file_read_mapped(path, sources->path_maps);
		lines = g_ptr_array_new_with_free_func(g_free);
		for (char **line = read; line && *line; line++)
			g_ptr_array_add(lines, *line);
		g_hash_table_insert(sources->files, (gpointer)path, lines);
	}
	source_lines_copy(sources->catalog, path, (char **)lines->pdata, lines->len, first, last);
}

void add_mapped_sources(struct catalog *catalog, char *const *path_maps)
{
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	struct sources sources = { catalog, path_maps, files };
	g_autofree uint32_t *last_lines = g_new0(uint32_t, catalog->functions->len);
	for (uint32_t id = 1; id < catalog->locations->len; id++) {
		const struct location *at = catalog_location(catalog, id);
		if (at->file == catalog_function(catalog, at->function)->file)
			last_lines[at->function] = MAX(last_lines[at->function], at->line);
		if (catalog->run.features & RUN_MEMORY)
			add_range(&sources, at->file, at->line, at->line);
	}
	for (uint32_t id = 1; id < catalog->remarks->len; id++) {
		const struct remark *remark = catalog_remark(catalog, id);
		const struct function *function = catalog_function(catalog, remark->function);
		if (remark->kind == REMARK_LINES && function->line)
			add_range(&sources, function->file, function->line,
				  MAX(last_lines[remark->function], function->line));
	}
}
