/* The call graph in Graphviz's language, and pictures of it drawn by Graphviz. */
#include "base/order.h"
#include "base/owner.h"
#include "base/system.h"
#include "export/costs.h"
#include "export/format.h"
#include "export/graph.h"
#include "export/report.h"

#include <grp.h>
#include <math.h>
#include <sys/mman.h>

/* Past these, Graphviz takes minutes and nobody can read the result. */
#define NODE_LIMIT 120
#define EDGES_A_NODE 2
#define LEAST_UNTRACED_SHARE 0.005
#define LABEL_LIMIT 60

struct writer {
	struct output *out;
	const struct profile *profile;
	const struct cost_kind *kind;
	const uint64_t *totals; /* by function id */
	bool *drawn;		/* by function id */
};

static double share_of(const struct writer *writer, uint64_t cost)
{
	return (double)cost / (double)MAX(writer->totals[0], 1);
}

/* Inside a quoted string, where Graphviz reads backslash escapes and HTML entities. */
static void write_escaped(struct output *out, const char *text)
{
	for (const char *at = text; *at; at++) {
		if (*at == '"' || *at == '\\')
			output_char(out, '\\');
		output_char(out, *at);
		if (*at == '&')
			output_text(out, "amp;");
	}
}

static void write_cost(const struct writer *writer, uint64_t cost)
{
	output_printf(writer->out, "%s%s", writer->kind->cost == COST_CPU ? "~" : "",
		      cost_text(writer->kind, (double)cost).text);
}

static void write_calls(const struct writer *writer, uint64_t calls)
{
	output_printf(writer->out, "%" G_GUINT64_FORMAT " call%s", calls, plural(calls));
}

/* From pale yellow to red. */
static void write_colour(struct output *out, double share, double value)
{
	double heat = sqrt(fmin(share, 1));
	output_printf(out, "\"%.3f %.3f %.3f\"", 0.14 * (1 - heat), 0.08 + 0.6 * heat, value);
}

static void write_node(const struct writer *writer, const struct function_profile *row,
		       const char *name)
{
	struct output *out = writer->out;
	uint64_t total = writer->totals[row->function];
	output_printf(out, "  f%u [label=\"", row->function);
	g_autofree char *label = name_shortened(name, LABEL_LIMIT);
	write_escaped(out, label);
	output_text(out, "\\n");
	write_cost(writer, total);
	output_printf(out, " (%.1f%%)", 100 * share_of(writer, total));
	bool measured = row->total[COST_CALLS] || writer->kind->cost != COST_TIME;
	if (measured) {
		output_text(out, "\\nself ");
		write_cost(writer, row->self[writer->kind->cost]);
	} else {
		output_text(out, "\\nin traced callees");
	}
	if (row->traced) {
		output_text(out, "\\n");
		write_calls(writer, row->total[COST_CALLS]);
	}
	output_printf(out, "\", style=\"rounded,filled%s\", fillcolor=", measured ? "" : ",dashed");
	write_colour(out, measured ? share_of(writer, total) : 0, 1);
	output_text(out, "];\n");
}

static void write_edge(const struct writer *writer, const struct edge *edge)
{
	uint64_t cost = edge->total[writer->kind->cost];
	double share = share_of(writer, cost);
	output_printf(writer->out, "  f%u -> f%u [label=\"", edge->caller, edge->callee);
	/* A recursive edge has calls, but its cost stands on the outermost one. */
	if (cost) {
		output_text(writer->out, "  ");
		write_cost(writer, cost);
	}
	if (edge->total[COST_CALLS]) {
		output_text(writer->out, "\\n  ");
		write_calls(writer, edge->total[COST_CALLS]);
	}
	output_printf(writer->out, "\", penwidth=%.2f, color=", 1 + 4 * fmin(share, 1));
	write_colour(writer->out, share, 0.7);
	output_text(writer->out, "];\n");
}

static int compare_rows(const void *left, const void *right, void *data)
{
	const struct function_profile *a = *(void *const *)left, *b = *(void *const *)right;
	const struct writer *writer = data;
	return ORDER(writer->totals[b->function], writer->totals[a->function]);
}

static int compare_edges(const void *left, const void *right, void *data)
{
	const struct edge *a = left, *b = right;
	enum cost cost = ((const struct writer *)data)->kind->cost;
	return ORDER(b->total[cost], a->total[cost])
		       ?: ORDER(b->total[COST_CALLS], a->total[COST_CALLS]);
}

/* Returns how many were left out. */
static unsigned write_nodes(struct writer *writer, unsigned limit)
{
	const struct profile *profile = writer->profile;
	g_autoptr(GPtrArray) names = graph_names(profile);
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (writer->totals[profile->functions[i].function] ||
		    profile->functions[i].total[COST_CALLS])
			g_ptr_array_add(rows, &profile->functions[i]);
	g_ptr_array_sort_with_data(rows, compare_rows, writer);
	unsigned written = 0;
	for (unsigned i = 0; i < rows->len && written < limit; i++) {
		const struct function_profile *row = rows->pdata[i];
		if (!row->traced && writer->kind->cost != COST_TIME &&
		    share_of(writer, writer->totals[row->function]) < LEAST_UNTRACED_SHARE)
			continue;
		write_node(writer, row, graph_name(names, row->function));
		writer->drawn[row->function] = true;
		written++;
	}
	return rows->len - written;
}

static unsigned write_edges(struct writer *writer, unsigned limit)
{
	g_autoptr(GArray) edges = graph_edges(writer->profile);
	g_array_sort_with_data(edges, compare_edges, writer);
	unsigned wanted = 0;
	for (unsigned i = 0; i < edges->len; i++) {
		const struct edge *edge = &g_array_index(edges, struct edge, i);
		if (writer->drawn[edge->caller] && writer->drawn[edge->callee] &&
		    (edge->total[writer->kind->cost] || edge->total[COST_CALLS]) &&
		    wanted++ < limit)
			write_edge(writer, edge);
	}
	return wanted - MIN(wanted, limit);
}

static void write_graph(const struct export_job *job, struct output *out)
{
	const struct profile *profile = job->profile;
	g_autofree bool *drawn = g_new0(bool, profile->catalog->functions->len);
	const struct cost_kind *kind = cost_main(profile, job->options->cost);
	g_autofree uint64_t *totals = graph_totals(profile, kind->cost);
	struct writer writer = { out, profile, kind, totals, drawn };
	output_text(out, "digraph btprof {\n"
			 "  graph [fontname=\"sans-serif\", labelloc=t, pad=0.2, size=\"80,80\"];\n"
			 "  node [fontname=\"sans-serif\", fontsize=11, shape=box, color=gray40];\n"
			 "  edge [fontname=\"sans-serif\", fontsize=10];\n");
	unsigned node_limit = MAX(job->options->top, NODE_LIMIT);
	unsigned nodes_left = write_nodes(&writer, node_limit);
	unsigned edges_left = write_edges(&writer, node_limit * EDGES_A_NODE);
	output_text(out, "  label=\"");
	g_autofree char *target = text_cut(profile->catalog->run.target, LABEL_LIMIT);
	write_escaped(out, target);
	output_printf(out, "\\n%s: ", writer.kind->title);
	write_cost(&writer, totals[0]);
	if (nodes_left)
		output_printf(out, "\\nCheaper functions not drawn: %u", nodes_left);
	if (edges_left)
		output_printf(out, "\\nCheaper edges not drawn: %u", edges_left);
	output_text(out, "\";\n}\n");
}

static bool write_dot(struct export_job *job, GError **error)
{
	write_graph(job, job->output);
	return true;
}

static bool check_graphviz(GError **error)
{
	g_autofree char *program = g_find_program_in_path("dot");
	return program || fail(error, "PNG and PDF need Graphviz's dot: install the graphviz "
				      "package, or write a .dot or .svg file");
}

struct drawing {
	int graph, picture;
	struct owner owner;
};

/* In the child. Graphviz parses names that came from the target, so it does not keep root. */
static void prepare_graphviz(void *data)
{
	const struct drawing *drawing = data;
	struct owner owner = drawing->owner;
	if (dup2(drawing->graph, STDIN_FILENO) < 0 || dup2(drawing->picture, STDOUT_FILENO) < 0 ||
	    (owner.uid != getuid() &&
	     (setgroups(0, NULL) || setgid(owner.gid) || setuid(owner.uid))))
		_exit(EXIT_FAILURE);
}

static bool run_graphviz(struct drawing *drawing, const char *type, GError **error)
{
	const char *command[] = { "dot", "-T", type, NULL };
	g_autofree char *complaint = NULL;
	int status;
	if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, prepare_graphviz,
			  drawing, NULL, &complaint, &status, error))
		return false;
	return !status || fail(error, "Graphviz's dot failed (%s): write a .dot or .svg file",
			       g_strstrip(complaint));
}

static bool draw(struct export_job *job, const char *type, GError **error)
{
	AUTO_CLOSE int graph = memfd_create("graph", MFD_CLOEXEC);
	AUTO_CLOSE int picture = memfd_create("picture", MFD_CLOEXEC);
	if (graph < 0 || picture < 0)
		return fail_errno(error, "cannot run Graphviz");
	g_autoptr(Output) source = output_from_fd(dup(graph), "the graph for Graphviz");
	write_graph(job, source);
	if (!output_commit(source, error))
		return false;
	lseek(graph, 0, SEEK_SET);
	if (!run_graphviz(&(struct drawing){ graph, picture, owner_invoking() }, type, error))
		return false;
	g_autoptr(GMappedFile) drawn = g_mapped_file_new_from_fd(picture, FALSE, error);
	if (drawn)
		output_bytes(job->output, g_mapped_file_get_contents(drawn),
			     g_mapped_file_get_length(drawn));
	return drawn;
}

static bool write_png(struct export_job *job, GError **error)
{
	return draw(job, "png", error);
}

static bool write_pdf(struct export_job *job, GError **error)
{
	return draw(job, "pdf", error);
}

const struct format dot_format = {
	.name = "dot",
	.file_patterns = (const char *const[]){ "*.dot", "*.gv", NULL },
	.finish = write_dot,
};

const struct format png_format = {
	.name = "png",
	.file_patterns = (const char *const[]){ "*.png", NULL },
	.finish = write_png,
	.check = check_graphviz,
};

const struct format pdf_format = {
	.name = "pdf",
	.file_patterns = (const char *const[]){ "*.pdf", NULL },
	.finish = write_pdf,
	.check = check_graphviz,
};
