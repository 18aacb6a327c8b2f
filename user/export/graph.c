#include "export/graph.h"

#include <string.h>

enum qualifier {
	BY_OBJECT,
	BY_POSITION,
	BY_ID,
	QUALIFIERS
};

static char *qualified_name(const struct profile *profile, const struct function_profile *row,
			    enum qualifier qualifier)
{
	const struct function *function = catalog_function(profile->catalog, row->function);
	if (qualifier == BY_POSITION && *function->file)
		return g_strdup_printf("%s [%s:%u]", row->name, short_path(function->file),
				       function->line);
	if (qualifier == BY_ID)
		return g_strdup_printf("%s [%s #%u]", row->name, short_path(function->object),
				       row->function);
	return g_strdup_printf("%s [%s]", row->name, short_path(function->object));
}

/* Returns whether any name was shared. */
static bool qualify_shared(const struct profile *profile, GPtrArray *names,
			   enum qualifier qualifier)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (uint32_t id = 0; id < names->len; id++)
		if (names->pdata[id] && !g_hash_table_add(seen, names->pdata[id]))
			g_hash_table_add(shared, g_strdup(names->pdata[id]));
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function_profile *row = &profile->functions[i];
		if (g_hash_table_contains(shared, names->pdata[row->function])) {
			g_free(names->pdata[row->function]);
			names->pdata[row->function] = qualified_name(profile, row, qualifier);
		}
	}
	return g_hash_table_size(shared);
}

GPtrArray *graph_names(const struct profile *profile)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_set_size(names, (int)profile->catalog->functions->len);
	names->pdata[0] = g_strdup(ROOT_NAME);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function_profile *row = &profile->functions[i];
		char *name = g_strstrip(g_strdup(row->name));
		if (!*name) {
			g_free(name);
			name = g_strdup("[no name]");
		}
		names->pdata[row->function] = name;
	}
	for (enum qualifier qualifier = 0; qualifier < QUALIFIERS; qualifier++)
		if (!qualify_shared(profile, names, qualifier))
			break;
	return names;
}

uint64_t *graph_totals(const struct profile *profile, enum cost cost)
{
	uint64_t *totals = g_new0(uint64_t, profile->catalog->functions->len);
	totals[0] = profile->total[cost];
	for (uint32_t i = 0; i < profile->edge_count; i++)
		totals[profile->edges[i].callee] += profile->edges[i].total[cost];
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (profile->functions[i].total[COST_CALLS])
			totals[profile->functions[i].function] = profile->functions[i].total[cost];
	return totals;
}

void edge_add(struct edge *sum, const struct edge *edge)
{
	costs_add(sum->total, edge->total);
	sum->outer_calls += edge->outer_calls;
	sum->self_time += edge->self_time;
}

GArray *edges_join_sites(const struct edge *sorted, size_t count)
{
	GArray *edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
	for (size_t i = 0; i < count; i++) {
		const struct edge *edge = &sorted[i];
		if (!i || edge[-1].caller != edge->caller || edge[-1].callee != edge->callee) {
			struct edge empty = { edge->caller, edge->callee, "" };
			g_array_append_val(edges, empty);
		}
		edge_add(&g_array_index(edges, struct edge, edges->len - 1), edge);
	}
	return edges;
}

GArray *graph_edges(const struct profile *profile)
{
	return edges_join_sites(profile->edges, profile->edge_count);
}
