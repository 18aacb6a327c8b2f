/* Folded stacks: a line for each stack, root first, with its own cost. */
#include "export/costs.h"
#include "export/format.h"
#include "export/report.h"

struct writer {
	struct output *out;
	const struct profile *profile;
	const struct tree *tree;
	enum cost cost;
	GString *path;
};

static void write_children(struct writer *writer, const struct node *parent)
{
	size_t length = writer->path->len;
	for (uint32_t id = parent->first_child; id; id = writer->tree->nodes[id].next_sibling) {
		const struct node *node = &writer->tree->nodes[id];
		if (!node->total[writer->cost])
			continue;
		g_string_append(writer->path,
				profile_function(writer->profile, node->function)->name);
		/* The format has no escapes. */
		g_strdelimit(writer->path->str + length, ";", ':');
		if (node->self[writer->cost]) {
			output_bytes(writer->out, writer->path->str, writer->path->len);
			output_printf(writer->out, " %" G_GUINT64_FORMAT "\n",
				      node->self[writer->cost]);
		}
		g_string_append_c(writer->path, ';');
		write_children(writer, node);
		g_string_truncate(writer->path, length);
	}
}

static bool write_folded(struct export_job *job, GError **error)
{
	enum cost cost = cost_main(job->profile, job->options->cost)->cost;
	/* Tools that read this format call its weights samples. */
	if (cost == COST_CPU && !job->options->cost)
		cost = COST_SAMPLES;
	g_autoptr(GString) path = g_string_new(NULL);
	struct writer writer = { job->output, job->profile, profile_tree(job->profile, cost), cost,
				 path };
	write_children(&writer, &writer.tree->nodes[0]);
	return true;
}

const struct format folded_format = {
	.name = "folded",
	.file_patterns = (const char *const[]){ "*.folded", "*.collapsed", NULL },
	.finish = write_folded,
};
