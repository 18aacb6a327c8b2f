/*
 * Python's pstats: one marshalled dict, from (file, line, name) to (primitive calls, calls, self
 * seconds, cumulative seconds, callers).
 */
#include "base/order.h"
#include "export/costs.h"
#include "export/format.h"
#include "export/graph.h"
#include "export/report.h"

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

/* An entry of the dict, kept under the id of the first function that has its key. */
struct entry {
	const char *file, *name;
	uint32_t line;
	bool needed;
	uint64_t outer_calls, calls, self, total;
};

struct writer {
	struct output *out;
	enum cost cost;
	struct entry *entries;
	uint32_t *entry_ids; /* by function id */
	GArray *edges;	     /* between entries, in order of callee and caller */
	unsigned next_edge;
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

static void write_key(struct output *out, const struct entry *entry)
{
	marshal_sized(out, MARSHAL_TUPLE, 3);
	marshal_text(out, entry->file);
	marshal_integer(out, entry->line);
	marshal_text(out, entry->name);
}

static void write_caller(struct writer *writer, const struct edge *edge)
{
	const struct entry *callee = &writer->entries[edge->callee];
	double total = (double)edge->total[writer->cost];
	double estimated_self = (double)callee->self * total / (double)MAX(callee->total, 1);
	write_key(writer->out, &writer->entries[edge->caller]);
	marshal_sized(writer->out, MARSHAL_TUPLE, 4);
	marshal_integer(writer->out, edge->total[COST_CALLS]);
	marshal_integer(writer->out, edge->outer_calls);
	marshal_seconds(writer->out,
			writer->cost == COST_TIME ? (double)edge->self_time : estimated_self);
	marshal_seconds(writer->out, total);
}

static void write_entry(struct writer *writer, uint32_t id)
{
	const struct entry *entry = &writer->entries[id];
	write_key(writer->out, entry);
	marshal_sized(writer->out, MARSHAL_TUPLE, 5);
	marshal_integer(writer->out, entry->outer_calls);
	marshal_integer(writer->out, entry->calls);
	marshal_seconds(writer->out, (double)entry->self);
	marshal_seconds(writer->out, (double)entry->total);
	output_char(writer->out, MARSHAL_DICT);
	for (; writer->next_edge < writer->edges->len; writer->next_edge++) {
		const struct edge *edge =
			&g_array_index(writer->edges, struct edge, writer->next_edge);
		if (edge->callee != id)
			break;
		write_caller(writer, edge);
	}
	output_char(writer->out, MARSHAL_DICT_END);
}

/* Python functions get cProfile's keys, which several may share: every dataclass's __init__. */
static void make_entries(struct writer *writer, const struct profile *profile, GPtrArray *names)
{
	g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree uint64_t *totals = graph_totals(profile, writer->cost);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function_profile *row = &profile->functions[i];
		const struct function *function = catalog_function(profile->catalog, row->function);
		const char *file = *function->file     ? function->file
				   : *function->object ? function->object
						       : "~";
		const char *dot = strrchr(function->name, '.');
		const char *name = function->kind == FUNCTION_PYTHON && dot
					   ? dot + 1
					   : graph_name(names, row->function);
		char *key = g_strdup_printf("%s\n%u\n%s", file, function->line, name);
		uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, key)) ?: row->function;
		g_hash_table_insert(ids, key, GUINT_TO_POINTER(id));
		writer->entry_ids[row->function] = id;

		struct entry *entry = &writer->entries[id];
		entry->file = file;
		entry->name = name;
		entry->line = function->line;
		entry->outer_calls += row->outer_calls;
		entry->calls += row->total[COST_CALLS];
		entry->self += row->self[writer->cost];
		entry->total += totals[row->function];
	}
}

static int by_callee(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;
	return ORDER(a->callee, b->callee) ?: ORDER(a->caller, b->caller);
}

/* Keeps the edges that have calls or cost, and marks both of their ends as needed. */
static GArray *make_edges(struct writer *writer, const struct profile *profile)
{
	g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
	for (uint32_t i = 0; i < profile->edge_count; i++) {
		struct edge edge = profile->edges[i];
		if (!edge.total[COST_CALLS] && !edge.total[writer->cost])
			continue;
		edge.caller = writer->entry_ids[edge.caller];
		edge.callee = writer->entry_ids[edge.callee];
		writer->entries[edge.caller].needed = writer->entries[edge.callee].needed = true;
		g_array_append_val(edges, edge);
	}
	g_array_sort(edges, by_callee);
	return edges_join_sites((const struct edge *)edges->data, edges->len);
}

static bool write_pstats(struct export_job *job, GError **error)
{
	const struct profile *profile = job->profile;
	/* The format holds only seconds of running. */
	enum cost asked = cost_main(profile, job->options->cost)->cost;
	bool sampled = asked == COST_CPU || asked == COST_SAMPLES ||
		       cost_main(profile, NULL)->cost != COST_TIME;
	g_autoptr(GPtrArray) names = graph_names(profile);
	g_autofree struct entry *entries = g_new0(struct entry, names->len);
	g_autofree uint32_t *entry_ids = g_new0(uint32_t, names->len);
	struct writer writer = { job->output, sampled ? COST_CPU : COST_TIME, entries, entry_ids };
	entries[0] = (struct entry){ "~", sampled ? "[all, estimated from samples]" : ROOT_NAME,
				     .needed = true, .total = profile->total[writer.cost] };
	make_entries(&writer, profile, names);
	writer.edges = make_edges(&writer, profile);

	output_char(job->output, MARSHAL_DICT);
	for (uint32_t id = 0; id < names->len; id++)
		if (entries[id].needed || entries[id].total)
			write_entry(&writer, id);
	output_char(job->output, MARSHAL_DICT_END);
	g_array_unref(writer.edges);
	return true;
}

const struct format pstats_format = {
	.name = "pstats",
	.file_patterns = (const char *const[]){ "*.prof", "*.pstats", NULL },
	.finish = write_pstats,
};
