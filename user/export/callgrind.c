/* The callgrind format, for kcachegrind and callgrind_annotate. */
#include "export/costs.h"
#include "export/format.h"
#include "export/graph.h"
#include "export/report.h"

#define UNKNOWN "???"

struct writer {
	struct output *out;
	const struct profile *profile;
	struct cost_list costs;
	uint64_t hits;
	GPtrArray *names;
	GHashTable *objects, *files, *functions; /* a name to its dense id */
	const char *file;			 /* that of the lines being written */
	const struct line_profile *next_line;
	const struct edge *next_edge;
};

struct position {
	const char *file;
	uint32_t line;
};

static void write_name(struct writer *writer, const char *key, GHashTable *ids, const char *name)
{
	uint32_t id;
	name += strspn(name, " ");
	name = *name ? name : UNKNOWN;
	if (name_number(ids, name, &id))
		output_printf(writer->out, "%s=(%u) %s\n", key, id, name);
	else
		output_printf(writer->out, "%s=(%u)\n", key, id);
}

static void write_costs(struct writer *writer, const uint64_t *costs, uint64_t hits)
{
	for (size_t i = 0; i < writer->costs.count; i++) {
		output_char(writer->out, ' ');
		output_uint(writer->out, costs[writer->costs.kinds[i]->cost]);
	}
	if (hits)
		output_printf(writer->out, " %" G_GUINT64_FORMAT, hits);
	output_char(writer->out, '\n');
}

static bool has_costs(const struct writer *writer, const uint64_t *costs)
{
	for (size_t i = 0; i < writer->costs.count; i++)
		if (costs[writer->costs.kinds[i]->cost])
			return true;
	return false;
}

/* callgrind_annotate trips over a file of which only line 0 is known. */
static struct position first_line(const struct writer *writer, uint32_t id)
{
	const struct function *function = catalog_function(writer->profile->catalog, id);
	return id && function->line && *function->file
		       ? (struct position){ function->file, function->line }
		       : (struct position){ "", 0 };
}

static uint32_t move_to(struct writer *writer, uint32_t function, struct position position)
{
	if (!position.line || !*position.file)
		position = first_line(writer, function);
	if (strcmp(position.file, writer->file))
		write_name(writer, "fi", writer->files, position.file);
	writer->file = position.file;
	return position.line;
}

static void write_call(struct writer *writer, const struct edge *edge)
{
	uint64_t calls = edge->total[COST_CALLS];
	if (!calls && !has_costs(writer, edge->total))
		return;
	/*
	 * An edge must claim a call. Where a traced function was seen on a stack but not entered,
	 * that would add to its exact count, so a stand-in takes the edge.
	 */
	bool stand_in = !calls && profile_function(writer->profile, edge->callee)->traced;
	g_autofree char *name = g_strconcat(graph_name(writer->names, edge->callee),
					    stand_in ? " [call not seen]" : NULL, NULL);
	uint32_t line = move_to(writer, edge->caller, (struct position){ edge->file, edge->line });
	struct position target = first_line(writer, stand_in ? 0 : edge->callee);
	write_name(writer, "cob", writer->objects,
		   catalog_function(writer->profile->catalog, edge->callee)->object);
	write_name(writer, "cfi", writer->files, target.file);
	write_name(writer, "cfn", writer->functions, name);
	output_printf(writer->out, "calls=%" G_GUINT64_FORMAT " %u\n%u", MAX(calls, 1), target.line,
		      line);
	write_costs(writer, edge->total, 0);
}

/* Takes all edges from one caller to one callee. Those with no exact cost join the busiest. */
static void write_calls_of_pair(struct writer *writer)
{
	const struct edge *first = writer->next_edge, *end = first, *busiest = first;
	for (; end < writer->profile->edges + writer->profile->edge_count &&
	       end->caller == first->caller && end->callee == first->callee;
	     end++)
		if (end->total[COST_CALLS] > busiest->total[COST_CALLS])
			busiest = end;
	struct edge joined = *busiest;
	for (const struct edge *edge = first; edge < end; edge++) {
		if (edge == busiest)
			continue;
		if (busiest->total[COST_CALLS] && !edge->total[COST_CALLS] &&
		    !edge->total[COST_TIME])
			edge_add(&joined, edge);
		else
			write_call(writer, edge);
	}
	write_call(writer, &joined);
	writer->next_edge = end;
}

static void write_function(struct writer *writer, uint32_t function)
{
	static const uint64_t nothing[COSTS];
	const struct profile *profile = writer->profile;
	struct position start = first_line(writer, function);
	output_char(writer->out, '\n');
	write_name(writer, "ob", writer->objects,
		   function ? catalog_function(profile->catalog, function)->object : "");
	write_name(writer, "fl", writer->files, writer->file = start.file);
	write_name(writer, "fn", writer->functions, graph_name(writer->names, function));
	/* Readers take a function's first cost line as its place in the source. */
	output_uint(writer->out, start.line);
	write_costs(writer, function ? nothing : profile->stacks.nodes[0].self, 0);

	for (; writer->next_line < profile->lines + profile->line_count &&
	       writer->next_line->function == function;
	     writer->next_line++) {
		const struct line_profile *line = writer->next_line;
		if (!line->hits && !has_costs(writer, line->self))
			continue;
		output_uint(writer->out,
			    move_to(writer, function, (struct position){ line->file, line->line }));
		write_costs(writer, line->self, line->hits);
	}
	while (writer->next_edge < profile->edges + profile->edge_count &&
	       writer->next_edge->caller == function)
		write_calls_of_pair(writer);
}

static void write_header(struct writer *writer)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "", [UNIT_TIME] = ", ns", [UNIT_BYTES] = ", bytes"
	};
	struct output *out = writer->out;
	const struct profile *profile = writer->profile;
	const struct run *run = &profile->catalog->run;
	output_text(out, "# callgrind format\nversion: 1\ncreator: btprof " BTPROF_VERSION "\n");
	if (run->pid)
		output_printf(out, "pid: %u\n", run->pid);
	if (*run->target)
		output_printf(out, "cmd: %s\n", run->target);
	if (*run->label)
		output_printf(out, "desc: Label: %s\n", run->label);
	output_text(out, "desc: Note: Calls of traced functions are exact. "
			 "Any other function shows one call for each call site.\n");
	for (unsigned i = 0; i < profile->notes->len; i++)
		output_printf(out, "desc: Note: %s\n", (const char *)profile->notes->pdata[i]);

	output_text(out, "positions: line\n");
	g_autoptr(GString) events = g_string_new(NULL);
	for (size_t i = 0; i < writer->costs.count; i++) {
		const struct cost_kind *kind = writer->costs.kinds[i];
		output_printf(out, "event: %s : %s%s\n", kind->event, kind->title,
			      units[kind->unit]);
		g_string_append_printf(events, " %s", kind->event);
	}
	if (writer->hits)
		output_text(out, "event: Hits : Executions of the line\n");
	output_printf(out, "events:%s%s\nsummary:", events->str, writer->hits ? " Hits" : "");
	write_costs(writer, profile->total, writer->hits);
}

static bool write_callgrind(struct export_job *job, GError **error)
{
	const struct profile *profile = job->profile;
	g_autoptr(GPtrArray) names = graph_names(profile);
	g_autoptr(GHashTable) objects = name_numbers_create();
	g_autoptr(GHashTable) files = name_numbers_create();
	g_autoptr(GHashTable) functions = name_numbers_create();
	struct writer writer = {
		.out = job->output,
		.profile = profile,
		.costs = cost_list(profile, job->options->cost),
		.names = names,
		.objects = objects,
		.files = files,
		.functions = functions,
		.next_line = profile->lines,
		.next_edge = profile->edges,
	};
	for (uint32_t i = 0; i < profile->line_count; i++)
		writer.hits += profile->lines[i].hits;

	write_header(&writer);
	write_function(&writer, 0);
	for (uint32_t i = 0; i < profile->function_count; i++)
		write_function(&writer, profile->functions[i].function);
	output_text(job->output, "\ntotals:");
	write_costs(&writer, profile->total, writer.hits);
	return true;
}

const struct format callgrind_format = {
	.name = "callgrind",
	.file_patterns = (const char *const[]){ "*.callgrind", "callgrind.out*", NULL },
	.finish = write_callgrind,
};
