#include "capture/catalog.h"

#include "base/id_map.h"
#include "base/text.h"

#include <string.h>

struct catalog_index {
	GStringChunk *strings;
	GHashTable *functions, *locations, *remarks, *source_lines; /* struct key -> id */
	struct id_map stacks;
	struct id_map window_notes; /* the set of ids that catalog_note() has given */
};

/* Interned strings compare as pointers, so any entry's identity fits in four words. */
struct key {
	uint64_t words[4];
};

static guint key_hash(gconstpointer pointer)
{
	const struct key *key = pointer;
	uint64_t hash = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(key->words); i++)
		hash = id_map_mix(hash ^ key->words[i]);
	return hash >> 32;
}

static gboolean key_equal(gconstpointer one, gconstpointer other)
{
	return !memcmp(one, other, sizeof(struct key));
}

static GHashTable *key_table(void)
{
	return g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
}

static uint32_t intern(GHashTable *ids, GArray *entries, struct key key, const void *entry)
{
	gpointer id;
	if (g_hash_table_lookup_extended(ids, &key, NULL, &id))
		return GPOINTER_TO_UINT(id);
	g_hash_table_insert(ids, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(entries->len));
	return g_array_append_vals(entries, entry, 1)->len - 1;
}

struct catalog *catalog_create(void)
{
	struct catalog *catalog = g_new0(struct catalog, 1);
	catalog->index = g_new(struct catalog_index, 1);
	*catalog->index = (struct catalog_index){
		.strings = g_string_chunk_new(1 << 16),
		.functions = key_table(),
		.locations = key_table(),
		.remarks = key_table(),
		.source_lines = key_table(),
	};
	catalog->functions = g_array_new(FALSE, TRUE, sizeof(struct function));
	catalog->locations = g_array_new(FALSE, TRUE, sizeof(struct location));
	catalog->stacks = g_array_new(FALSE, TRUE, sizeof(struct stack));
	catalog->tracks = g_array_new(FALSE, TRUE, sizeof(struct track));
	catalog->remarks = g_array_new(FALSE, TRUE, sizeof(struct remark));
	catalog->source_lines = g_array_new(FALSE, TRUE, sizeof(struct source_line));
	catalog->renamed_tracks = g_array_new(FALSE, TRUE, sizeof(uint32_t));

	const char *empty = catalog_string(catalog, NULL);
	catalog->run = (struct run){ empty, empty, empty, empty, empty };
	catalog_add_function(catalog, (struct function){ 0 });
	catalog_add_location(catalog, (struct location){ 0 });
	g_array_set_size(catalog->stacks, 1);
	catalog_add_track(catalog, (struct track){ 0 });
	catalog_add_remark(catalog, (struct remark){ .kind = REMARK_KINDS });
	catalog_add_source_line(catalog, (struct source_line){ 0 });
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	g_array_unref(catalog->functions);
	g_array_unref(catalog->locations);
	g_array_unref(catalog->stacks);
	g_array_unref(catalog->tracks);
	g_array_unref(catalog->remarks);
	g_array_unref(catalog->source_lines);
	g_array_unref(catalog->renamed_tracks);
	g_string_chunk_free(catalog->index->strings);
	g_hash_table_unref(catalog->index->functions);
	g_hash_table_unref(catalog->index->locations);
	g_hash_table_unref(catalog->index->remarks);
	g_hash_table_unref(catalog->index->source_lines);
	id_map_clear(&catalog->index->stacks);
	id_map_clear(&catalog->index->window_notes);
	g_free(catalog->index);
	g_free(catalog);
}

const char *catalog_string(struct catalog *catalog, const char *text)
{
	g_autofree char *printable = text_printable(text ? text : "");
	return g_string_chunk_insert_const(catalog->index->strings, printable);
}

uint32_t catalog_add_function(struct catalog *catalog, struct function function)
{
	function.name = catalog_string(catalog, function.name);
	function.object = catalog_string(catalog, function.object);
	function.file = catalog_string(catalog, function.file);
	struct key key = { { (uintptr_t)function.name, (uintptr_t)function.object,
			     (uintptr_t)function.file, id_pair(function.line, function.kind) } };
	return intern(catalog->index->functions, catalog->functions, key, &function);
}

uint32_t catalog_add_location(struct catalog *catalog, struct location location)
{
	location.file = catalog_string(catalog, location.file);
	struct key key = { { (uintptr_t)location.file, location.function, location.line,
			     location.inlined } };
	return intern(catalog->index->locations, catalog->locations, key, &location);
}

uint32_t catalog_add_stack(struct catalog *catalog, uint32_t caller, uint32_t location)
{
	uint32_t *id = id_map_slot(&catalog->index->stacks, id_pair(caller, location));
	if (!*id) {
		struct stack stack = { caller, location };
		*id = g_array_append_val(catalog->stacks, stack)->len - 1;
	}
	return *id;
}

static struct key remark_key(const struct remark *remark)
{
	return (struct key){ { (uintptr_t)remark->text, remark->function, remark->kind } };
}

uint32_t catalog_add_remark(struct catalog *catalog, struct remark remark)
{
	remark.text = catalog_string(catalog, remark.text);
	return intern(catalog->index->remarks, catalog->remarks, remark_key(&remark), &remark);
}

void catalog_withdraw_remark(struct catalog *catalog, uint32_t id)
{
	struct key key = remark_key(catalog_remark(catalog, id));
	g_hash_table_remove(catalog->index->remarks, &key);
	*catalog_remark(catalog, id) = *catalog_remark(catalog, 0);
}

uint32_t catalog_add_source_line(struct catalog *catalog, struct source_line line)
{
	line.file = catalog_string(catalog, line.file);
	line.text = catalog_string(catalog, line.text);
	struct key key = { { (uintptr_t)line.file, line.line } };
	return intern(catalog->index->source_lines, catalog->source_lines, key, &line);
}

uint32_t catalog_add_track(struct catalog *catalog, struct track track)
{
	track.thread_name = catalog_string(catalog, track.thread_name);
	track.process_name = catalog_string(catalog, track.process_name);
	return g_array_append_val(catalog->tracks, track)->len - 1;
}

void catalog_rename_track(struct catalog *catalog, uint32_t id, const char *thread_name,
			  const char *process_name)
{
	struct track *track = catalog_track(catalog, id);
	track->thread_name = catalog_string(catalog, thread_name);
	track->process_name = catalog_string(catalog, process_name);
	g_array_append_val(catalog->renamed_tracks, id);
}

void catalog_note(struct catalog *catalog, uint32_t function, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	uint32_t id = catalog_add_remark(catalog, (struct remark){ text, function, REMARK_NOTE });
	*id_map_slot(&catalog->index->window_notes, id) = id;
}

void catalog_forget_notes(struct catalog *catalog)
{
	g_autoptr(GArray) remarks = g_array_copy(catalog->remarks);
	g_array_set_size(catalog->remarks, 0);
	g_hash_table_remove_all(catalog->index->remarks);
	for (guint id = 0; id < remarks->len; id++)
		if (!id_map_get(&catalog->index->window_notes, id))
			catalog_add_remark(catalog, g_array_index(remarks, struct remark, id));
	id_map_clear(&catalog->index->window_notes);
}

const char *catalog_source_text(const struct catalog *catalog, const char *file, uint32_t line)
{
	struct key key = { { (uintptr_t)file, line } };
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->index->source_lines, &key));
	return id ? g_array_index(catalog->source_lines, struct source_line, id).text : NULL;
}
