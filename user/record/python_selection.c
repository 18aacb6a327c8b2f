#include "record/python_selection.h"

#include "base/near_names.h"
#include "python/names.h"
#include "record/pairing.h"
#include "record/traced_rows.h"

struct python_selection {
	struct recording *recording;
	GPtrArray *patterns;
	GHashTable *matched; /* the set of those patterns that have matched */
	GHashTable *names;   /* the set of the names seen, while a pattern has not */
	GHashTable *traced;  /* the set of catalog functions */
	GHashTable *changes; /* catalog function -> enum probes_change */
	uint32_t roles;
};

struct python_selection *python_selection_create(struct recording *recording)
{
	struct python_selection *selection = g_new(struct python_selection, 1);
	*selection = (struct python_selection){
		.recording = recording,
		.patterns = g_ptr_array_new(),
		.matched = g_hash_table_new(NULL, NULL),
		.names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.traced = g_hash_table_new(NULL, NULL),
		.changes = g_hash_table_new(NULL, NULL),
	};
	const GPtrArray *patterns = recording->options->patterns;
	for (guint i = 0; i < patterns->len; i++) {
		struct pattern *pattern = patterns->pdata[i];
		if (!pattern->is_python)
			continue;
		g_ptr_array_add(selection->patterns, pattern);
		selection->roles |= pattern->roles;
		if (pattern->roles == ROLE_EXCLUDE)
			g_hash_table_add(selection->matched, pattern);
	}
	return selection;
}

void python_selection_destroy(struct python_selection *selection)
{
	g_ptr_array_unref(selection->patterns);
	g_hash_table_unref(selection->matched);
	g_hash_table_unref(selection->names);
	g_hash_table_unref(selection->traced);
	g_hash_table_unref(selection->changes);
	g_free(selection);
}

uint32_t python_selection_roles(const struct python_selection *selection)
{
	return selection->roles;
}

/* A script is shown under its file's name, but answers to __main__ too. */
static bool matches(const struct pattern *pattern, const struct python_code *code)
{
	static const char main_module[] = "__main__.";
	if (code->is_script && g_str_has_prefix(pattern->name, main_module)) {
		g_autofree char *name =
			g_strconcat(code->module, ".", pattern->name + strlen(main_module), NULL);
		return python_name_matches(name, pattern->is_glob, code->name, code->module);
	}
	return python_name_matches(pattern->name, pattern->is_glob, code->name, code->module);
}

static uint32_t roles_of(struct python_selection *selection, const struct python_code *code,
			 const char **alias)
{
	uint32_t roles = 0;
	for (guint i = 0; i < selection->patterns->len; i++) {
		struct pattern *pattern = selection->patterns->pdata[i];
		if (!matches(pattern, code))
			continue;
		g_hash_table_add(selection->matched, pattern);
		roles |= pattern->roles;
		*alias = *alias ?: pattern->alias;
	}
	if (g_hash_table_size(selection->matched) < selection->patterns->len)
		g_hash_table_add(selection->names, g_strdup(code->name));
	return roles & ROLE_EXCLUDE ? roles & ~(ROLE_EXCLUDE | ROLE_TRACE) : roles;
}

bool python_selection_wants(struct python_selection *selection, struct python_process *process,
			    struct python_code *code)
{
	const char *alias = NULL;
	uint32_t roles = roles_of(selection, code, &alias);
	if (!roles && !g_hash_table_size(selection->changes))
		return false;
	uint32_t function = python_code_function(process, code);
	void *change, *key = GUINT_TO_POINTER(function);
	if (g_hash_table_lookup_extended(selection->changes, key, NULL, &change))
		return GPOINTER_TO_UINT(change) == PROBES_ADDED;
	if (!roles || !g_hash_table_add(selection->traced, key))
		return roles;
	traced_row_add(selection->recording->catalog, function, roles, alias, NULL);
	if (roles & ROLE_LINES)
		python_code_add_source(process, code);
	return true;
}

void python_selection_change(struct python_selection *selection, uint32_t function,
			     enum probes_change change)
{
	void *key = GUINT_TO_POINTER(function);
	g_hash_table_insert(selection->changes, key, GUINT_TO_POINTER(change));
	if (change == PROBES_ADDED) {
		g_hash_table_add(selection->traced, key);
		traced_row_add(selection->recording->catalog, function, ROLE_TRACE, NULL, NULL);
	} else {
		g_hash_table_remove(selection->traced, key);
		pairing_forget_function(selection->recording->pairing, function);
	}
	traced_row_announce(selection->recording, function, change);
}

void python_selection_drop_all(struct python_selection *selection, enum probes_change change)
{
	g_autoptr(GList) functions = g_hash_table_get_keys(selection->traced);
	for (GList *function = functions; function; function = function->next)
		python_selection_change(selection, GPOINTER_TO_UINT(function->data), change);
	g_ptr_array_set_size(selection->patterns, 0);
	selection->roles = 0;
}

bool python_selection_is_empty(const struct python_selection *selection)
{
	return !(selection->roles & ~ROLE_EXCLUDE) && !g_hash_table_size(selection->traced);
}

static void announce_if_ended(void *function, void *change, void *recording)
{
	if (GPOINTER_TO_UINT(change) != PROBES_ADDED)
		traced_row_announce(recording, GPOINTER_TO_UINT(function),
				    GPOINTER_TO_UINT(change));
}

void python_selection_begin_window(struct python_selection *selection)
{
	g_hash_table_foreach(selection->changes, announce_if_ended, selection->recording);
}

static char *describe_unmatched(const struct python_selection *selection,
				const struct pattern *pattern)
{
	GString *text = g_string_new(NULL);
	g_string_printf(text, "no Python function that was called matches %s", pattern->text);
	struct near_names near = { 0 };
	GHashTableIter names;
	g_hash_table_iter_init(&names, selection->names);
	for (void *name; g_hash_table_iter_next(&names, &name, NULL);)
		near_names_add(&near, name_distance(pattern->name, name), name);
	near_names_finish(&near, text, "");
	return g_string_free(text, false);
}

bool python_selection_report(struct python_selection *selection, GError **error)
{
	for (guint i = 0; i < selection->patterns->len; i++) {
		const struct pattern *pattern = selection->patterns->pdata[i];
		if (g_hash_table_contains(selection->matched, pattern))
			continue;
		g_autofree char *text = describe_unmatched(selection, pattern);
		/* It may just not have been called, so the rest still counts. */
		if (!g_hash_table_size(selection->traced) && !g_hash_table_size(selection->changes))
			return fail(error, "%s", text);
		catalog_note(selection->recording->catalog, 0, "%s", text);
	}
	return true;
}
