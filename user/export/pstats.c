/*
 * Python's pstats: one marshalled dict, from (file, line, name) to (primitive calls, calls, self
 * seconds, cumulative seconds, callers).
 */
#include "export/costs.h"
#include "export/format.h"
#include "export/graph.h"

/* Type codes of Python's marshal format. */
enum {
	MARSHAL_DICT = '{',
	MARSHAL_DICT_END = '0',
	MARSHAL_TUPLE = '(',
	MARSHAL_LONG = 'l',
	MARSHAL_FLOAT = 'g',
	MARSHAL_TEXT = 'u',
};

#define LONG_DIGIT_BITS 15

struct key {
	const char *file, *name;
	uint32_t line;
};

struct writer {
	struct output *out;
	const struct profile *profile;
	enum cost cost;
	const uint64_t *totals;	       /* by function id */
	struct key *keys;	       /* by function id */
	const struct edge *edge, *end; /* those yet to be written, in order of callee */
};

static void marshal_sized(struct output *out, char type, uint32_t size)
{
	uint32_t little = GUINT32_TO_LE(size);
	output_char(out, type);
	output_bytes(out, &little, sizeof little);
}

static void marshal_integer(struct output *out, uint64_t value)
{
	unsigned bits = value ? g_bit_storage(value) : 0;
	marshal_sized(out, MARSHAL_LONG, (bits + LONG_DIGIT_BITS - 1) / LONG_DIGIT_BITS);
	for (; value; value >>= LONG_DIGIT_BITS) {
		uint16_t digit = GUINT16_TO_LE(value & ((1 << LONG_DIGIT_BITS) - 1));
		output_bytes(out, &digit, sizeof digit);
	}
}

static void marshal_seconds(struct output *out, double nanoseconds)
{
	union {
		double seconds;
		uint64_t bits;
	} value = { nanoseconds / 1e9 };
	value.bits = GUINT64_TO_LE(value.bits);
	output_char(out, MARSHAL_FLOAT);
	output_bytes(out, &value, sizeof value);
}

static void marshal_text(struct output *out, const char *text)
{
	marshal_sized(out, MARSHAL_TEXT, strlen(text));
	output_text(out, text);
}

static void write_key(struct writer *writer, uint32_t function)
{
	const struct key *key = &writer->keys[function];
	marshal_sized(writer->out, MARSHAL_TUPLE, 3);
	marshal_text(writer->out, key->file);
	marshal_integer(writer->out, key->line);
	marshal_text(writer->out, key->name);
}

static void write_caller(struct writer *writer, const struct function_profile *callee,
			 const struct edge *edge)
{
	enum cost cost = writer->cost;
	double share = (double)edge->total[cost] / (double)MAX(callee->total[cost], 1);
	write_key(writer, edge->caller);
	marshal_sized(writer->out, MARSHAL_TUPLE, 4);
	marshal_integer(writer->out, edge->total[COST_CALLS]);
	marshal_integer(writer->out, edge->outer_calls);
	marshal_seconds(writer->out, cost == COST_TIME ? (double)edge->self_time
						       : share * (double)callee->self[cost]);
	marshal_seconds(writer->out, (double)edge->total[cost]);
}

static bool counts(const struct writer *writer, const uint64_t *costs)
{
	return costs[COST_CALLS] || costs[writer->cost];
}

static void write_entry(struct writer *writer, const struct function_profile *row)
{
	write_key(writer, row->function);
	marshal_sized(writer->out, MARSHAL_TUPLE, 5);
	marshal_integer(writer->out, row->outer_calls);
	marshal_integer(writer->out, row->total[COST_CALLS]);
	marshal_seconds(writer->out, (double)row->self[writer->cost]);
	marshal_seconds(writer->out, (double)writer->totals[row->function]);
	output_char(writer->out, MARSHAL_DICT);
	for (; writer->edge < writer->end && writer->edge->callee <= row->function; writer->edge++)
		if (writer->edge->callee == row->function && counts(writer, writer->edge->total))
			write_caller(writer, row, writer->edge);
	output_char(writer->out, MARSHAL_DICT_END);
}

/* Python functions get cProfile's keys, but for one whose key is taken. */
static struct key *make_keys(const struct profile *profile, GPtrArray *names)
{
	struct key *keys = g_new0(struct key, names->len);
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		uint32_t id = profile->functions[i].function;
		const struct function *function = catalog_function(profile->catalog, id);
		const char *file = *function->file ? function->file : function->object;
		keys[id] =
			(struct key){ *file ? file : "~", graph_name(names, id), function->line };
		const char *dot = strrchr(function->name, '.');
		if (function->kind == FUNCTION_PYTHON && dot &&
		    g_hash_table_add(taken, g_strdup_printf("%s\n%u%s", file, function->line, dot)))
			keys[id].name = dot + 1;
	}
	return keys;
}

static int by_callee(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;
	return (a->callee > b->callee) - (a->callee < b->callee);
}

static bool write_pstats(struct export_job *job, GError **error)
{
	const struct profile *profile = job->profile;
	bool sampled = cost_main(profile, NULL)->cost != COST_TIME;
	g_autoptr(GPtrArray) names = graph_names(profile);
	g_autoptr(GArray) edges = graph_edges(profile);
	g_array_sort(edges, by_callee);
	g_autofree struct key *keys = make_keys(profile, names);
	keys[0] = (struct key){ "~", sampled ? "[all, estimated from samples]" : ROOT_NAME };
	const struct edge *first = (const struct edge *)edges->data;
	enum cost cost = sampled ? COST_CPU : COST_TIME;
	g_autofree uint64_t *totals = graph_totals(profile, cost);
	struct writer writer = {
		job->output, profile, cost, totals, keys, first, first + edges->len
	};

	/* Every caller must be a key, even one whose calls took no measurable time. */
	g_autofree bool *is_caller = g_new0(bool, names->len);
	for (const struct edge *edge = first; edge < writer.end; edge++)
		is_caller[edge->caller] |= counts(&writer, edge->total);

	output_char(job->output, MARSHAL_DICT);
	write_entry(&writer, &(struct function_profile){ 0 });
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function_profile *row = &profile->functions[i];
		if (is_caller[row->function] || counts(&writer, row->total))
			write_entry(&writer, row);
	}
	output_char(job->output, MARSHAL_DICT_END);
	return true;
}

const struct format pstats_format = {
	.name = "pstats",
	.file_patterns = (const char *const[]){ "*.prof", "*.pstats", NULL },
	.finish = write_pstats,
};
