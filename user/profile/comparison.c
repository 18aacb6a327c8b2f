#include "profile/comparison.h"

#include "base/order.h"

#include <math.h>
#include <string.h>

/* Wide enough that chance alone marks few of a thousand functions. */
#define STANDARD_ERRORS 3
/* What one run cannot show: how much a machine's speed, and a probe's cost, drift between runs. */
#define DRIFT 0.05
#define PROBE_DRIFT_NS 50

/* The rank of a percentile among the calls varies as a binomial does. */
static double percentile_error(const struct histogram *durations, double percent)
{
	double spread = sqrt(percent * (100 - percent) / (double)durations->count);
	return (double)(histogram_percentile(durations, MIN(percent + spread, 100)) -
			histogram_percentile(durations, MAX(percent - spread, 0))) /
	       2;
}

static double standard_error(const struct function_profile *row, enum column column, double value)
{
	const struct histogram *durations = row->durations;
	if (column_info(column)->sampled) {
		bool self = column == COLUMN_SELF_SAMPLES || column == COLUMN_SELF_CPU;
		uint64_t samples = (self ? row->self : row->total)[COST_SAMPLES];
		return samples ? value / sqrt((double)samples) : 0;
	}
	if (column_info(column)->unit != UNIT_TIME || !durations->sum)
		return 0;
	switch (column) {
	case COLUMN_MIN:
		return ((double)histogram_percentile(durations, 10) - value) / STANDARD_ERRORS;
	case COLUMN_P50:
		return percentile_error(durations, 50);
	case COLUMN_P90:
		return percentile_error(durations, 90);
	case COLUMN_P99:
		return percentile_error(durations, 99);
	case COLUMN_MAX:
		return (value - (double)histogram_percentile(durations, 50)) / 2;
	default:
		return value * histogram_deviation(durations) * sqrt((double)durations->count) /
		       (double)durations->sum;
	}
}

static bool is_per_call(enum column column)
{
	return column == COLUMN_MEAN || (column >= COLUMN_MIN && column <= COLUMN_MAX);
}

static bool grows_while_traced(enum column column)
{
	const struct column_info *info = column_info(column);
	return column == COLUMN_CALLS ||
	       (info->unit == UNIT_TIME && !info->sampled && !is_per_call(column));
}

static double drift(const struct function_profile *row, enum column column, double value)
{
	const struct column_info *info = column_info(column);
	if (info->sampled)
		return value * DRIFT;
	if (info->unit != UNIT_TIME)
		return 0;
	double calls = is_per_call(column) ? 1 : (double)row->total[COST_CALLS];
	return MAX(value * DRIFT, PROBE_DRIFT_NS * calls);
}

struct match {
	const struct function *function;
	const char *name;
	const struct function_profile *rows[]; /* one a run, or NULL */
};

static struct compared_row *compare_match(const struct match *match,
					  const struct profile *const *profiles, size_t count,
					  enum column column)
{
	static const struct histogram no_durations;
	static const struct function_profile never_seen = { .durations = &no_durations };
	struct compared_row *out = g_malloc0(sizeof *out + count * sizeof *out->cells);
	const struct function_profile *first = match->rows[0] ?: &never_seen;
	for (size_t run = 0; run < count; run++) {
		const struct function_profile *row = match->rows[run] ?: &never_seen;
		struct compared_cell *cell = &out->cells[run];
		cell->measured = column_value(profiles[run], row, column, &cell->value);
		out->largest = MAX(out->largest, cell->value);
		cell->partial = cell->measured && row->over_budget && grows_while_traced(column);
		cell->compared = run && cell->measured && out->cells[0].measured &&
				 !cell->partial && !out->cells[0].partial;
		if (!cell->compared)
			continue;
		double before = (double)out->cells[0].value, after = (double)cell->value;
		double error = hypot(standard_error(first, column, before),
				     standard_error(row, column, after));
		cell->change = cell->value == out->cells[0].value ? 0 : after / before - 1;
		cell->within_noise = fabs(after - before) <=
				     MAX(STANDARD_ERRORS * error, drift(first, column, before));
	}
	return out;
}

static GHashTable *shared_names(const struct profile *const *profiles, size_t count)
{
	GHashTable *shared = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t run = 0; run < count; run++) {
		g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
		for (uint32_t i = 0; i < profiles[run]->function_count; i++) {
			char *name = (char *)profiles[run]->functions[i].name;
			if (!g_hash_table_add(seen, name))
				g_hash_table_add(shared, name);
		}
	}
	return shared;
}

static int by_line(const void *one, const void *other, void *catalog)
{
	const struct function_profile *a = *(void *const *)one, *b = *(void *const *)other;
	return ORDER(catalog_function((struct catalog *)catalog, a->function)->line,
		     catalog_function((struct catalog *)catalog, b->function)->line);
}

/* A rebuild moves lines and may rename the binary, so a name is qualified only when it must be. */
static char *key_of(const struct function *function, const char *name, GHashTable *shared,
		    GHashTable *uses)
{
	if (!g_hash_table_contains(shared, name))
		return g_strdup(name);
	g_autofree char *home =
		g_path_get_basename(*function->file ? function->file : function->object);
	char *key = g_strdup_printf("%s [%s]", name, home);
	unsigned use = GPOINTER_TO_UINT(g_hash_table_lookup(uses, key)) + 1;
	g_hash_table_replace(uses, key, GUINT_TO_POINTER(use));
	return use == 1 ? g_strdup(key) : g_strdup_printf("%s [%s #%u]", name, home, use);
}

static GHashTable *match_functions(const struct profile *const *profiles, size_t count)
{
	g_autoptr(GHashTable) shared = shared_names(profiles, count);
	GHashTable *matches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (size_t run = 0; run < count; run++) {
		const struct catalog *catalog = profiles[run]->catalog;
		g_autoptr(GHashTable) uses =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		g_autoptr(GPtrArray) rows = profile_sorted_rows(profiles[run], COLUMN_NAME);
		g_ptr_array_sort_with_data(rows, by_line, (void *)catalog);
		for (uint32_t i = 0; i < rows->len; i++) {
			const struct function_profile *row = rows->pdata[i];
			const struct function *function = catalog_function(catalog, row->function);
			g_autofree char *key = key_of(function, row->name, shared, uses);
			struct match *match = g_hash_table_lookup(matches, key);
			if (!match) {
				match = g_malloc0(sizeof *match + count * sizeof(void *));
				match->function = function;
				match->name = key;
				g_hash_table_insert(matches, g_steal_pointer(&key), match);
			}
			match->rows[run] = row;
		}
	}
	return matches;
}

static void free_row(void *pointer)
{
	struct compared_row *row = pointer;
	g_free(row->name);
	g_free(row);
}

static int largest_first(const void *one, const void *other)
{
	const struct compared_row *a = *(void *const *)one, *b = *(void *const *)other;
	return ORDER(b->largest, a->largest) ?: strcmp(a->name, b->name);
}

static bool is_worth_a_row(const struct compared_row *row, const struct match *match, size_t count)
{
	for (size_t run = 0; run < count; run++)
		if (row->cells[run].measured && match->rows[run] && match->rows[run]->traced)
			return true;
	return row->largest;
}

GPtrArray *compare_profiles(const struct profile *const *profiles, size_t count, enum column column)
{
	g_autoptr(GHashTable) matches = match_functions(profiles, count);
	GPtrArray *rows = g_ptr_array_new_with_free_func(free_row);
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, matches);
	for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
		const struct match *match = value;
		struct compared_row *row = compare_match(match, profiles, count, column);
		row->name = g_strdup(match->name);
		row->object = match->function->object;
		if (is_worth_a_row(row, match, count))
			g_ptr_array_add(rows, row);
		else
			free_row(row);
	}
	g_ptr_array_sort(rows, largest_first);
	return rows;
}
