#include "export/flame.h"

#include "base/id_map.h"
#include "export/costs.h"
#include "export/embed.h"
#include "export/format.h"
#include "export/graph.h"
#include "export/report.h"

#include <math.h>

EMBED_WEB_FILE(flame_style, "flame.css");
EMBED_WEB_FILE(flame_script, "flame.js");

#define ROW_HEIGHT 18
#define HEADER_HEIGHT 66
#define TAB_WIDTH 165
/* Narrower frames are left out, which bounds the size of each row. */
#define LEAST_SHARE 1e-4

/* One stack's costs in two runs: [0] before, [1] after. */
struct change {
	uint64_t self[2], total[2];
};

struct difference {
	GHashTable *frames;  /* a name and object to its number */
	struct id_map paths; /* a caller's path and a frame's number to an index of changes */
	GArray *changes;
	double largest; /* the largest change in a stack's own cost */
};

/* One of the graphs in a file. The reader switches between them. */
struct view {
	const char *title;
	const struct profile *profile;
	const struct cost_kind *kind;
	const struct difference *difference; /* or NULL */
	uint32_t *paths;		     /* with a difference: by node */
};

static const struct node *nodes_of(const struct view *view)
{
	return profile_tree(view->profile, view->kind->cost)->nodes;
}

static double share_of(const struct view *view, const struct node *node)
{
	enum cost cost = view->kind->cost;
	return (double)node->total[cost] / (double)MAX(nodes_of(view)->total[cost], 1);
}

static const char *name_of(const struct view *view, const struct node *node)
{
	return node->function ? profile_function(view->profile, node->function)->name : ROOT_NAME;
}

static const struct change *change_of(const struct view *view, const struct node *node)
{
	return &g_array_index(view->difference->changes, struct change,
			      view->paths[node - nodes_of(view)]);
}

static void write_colour(struct output *out, const struct view *view, const struct node *node)
{
	static const int first_hues[FUNCTION_KINDS] = {
		[FUNCTION_NATIVE] = 12,
		[FUNCTION_KERNEL] = 195,
		[FUNCTION_PYTHON] = 140,
		[FUNCTION_JIT] = 70,
	};
	const struct function *function = catalog_function(view->profile->catalog, node->function);
	unsigned hash = id_map_mix(g_str_hash(name_of(view, node))) >> 40;
	if (view->difference) {
		const struct change *change = change_of(view, node);
		double growth = ((double)change->self[1] - (double)change->self[0]) /
				view->difference->largest;
		output_printf(out, "hsl(%d,%.0f%%,%.0f%%)", growth > 0 ? 4 : 212,
			      90 * sqrt(fabs(growth)), 90 - 26 * fabs(growth));
	} else if (!node->function || function->kind == FUNCTION_MARKER) {
		output_text(out, "hsl(0,0%,82%)");
	} else {
		output_printf(out, "hsl(%u,75%%,%u%%)", first_hues[function->kind] + hash % 36,
			      70 + hash / 36 % 10);
	}
}

static void write_tooltip(struct output *out, const struct view *view, const struct node *node)
{
	const struct cost_kind *kind = view->kind;
	output_markup(out, name_of(view, node));
	if (view->difference) {
		const struct change *change = change_of(view, node);
		double before = (double)change->total[0], after = (double)change->total[1];
		output_printf(out, "\n%s → %s", cost_text(kind, before).text,
			      cost_text(kind, after).text);
		if (before)
			output_printf(out, " (%+.1f%%)", 100 * (after - before) / before);
		output_printf(out, ", self %s → %s", cost_text(kind, (double)change->self[0]).text,
			      cost_text(kind, (double)change->self[1]).text);
		return;
	}
	const char *about = kind->cost == COST_CPU ? "~" : "";
	output_printf(out, "\n%s%s (%.2f%%), self %s%s", about,
		      cost_text(kind, (double)node->total[kind->cost]).text,
		      100 * share_of(view, node), about,
		      cost_text(kind, (double)node->self[kind->cost]).text);
	if (node->self[COST_CALLS])
		output_printf(out, ", %" G_GUINT64_FORMAT " call%s", node->self[COST_CALLS],
			      plural(node->self[COST_CALLS]));
	if (node->inlined)
		output_text(out, ", inlined");
}

static int by_name(const void *left, const void *right, void *view)
{
	return strcmp(name_of(view, *(const struct node *const *)left),
		      name_of(view, *(const struct node *const *)right));
}

/* A nested svg element clips its label, so the picture is right at any width with no script. */
static void write_frame(struct output *out, const struct view *view, const struct node *node,
			double left)
{
	output_printf(out, "<svg x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%d\"><title>",
		      100 * left, HEADER_HEIGHT + node->depth * ROW_HEIGHT,
		      node->depth ? 100 * share_of(view, node) : 100, ROW_HEIGHT - 1);
	write_tooltip(out, view, node);
	output_text(out, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
	write_colour(out, view, node);
	output_text(out, "\"/><text x=\"4\" y=\"13\">");
	output_markup(out, name_of(view, node));
	output_text(out, "</text></svg>\n");

	const struct node *nodes = nodes_of(view);
	g_autoptr(GPtrArray) children = g_ptr_array_new();
	for (uint32_t id = node->first_child; id; id = nodes[id].next_sibling)
		if (share_of(view, &nodes[id]) >= LEAST_SHARE)
			g_ptr_array_add(children, (void *)&nodes[id]);
	g_ptr_array_sort_with_data(children, by_name, (void *)view);
	for (unsigned i = 0; i < children->len; i++) {
		write_frame(out, view, children->pdata[i], left);
		left += share_of(view, children->pdata[i]);
	}
}

static uint32_t drawn_depth(const struct view *view)
{
	const struct tree *tree = profile_tree(view->profile, view->kind->cost);
	uint32_t depth = 0;
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (share_of(view, node) >= LEAST_SHARE)
			depth = MAX(depth, node->depth);
	return depth;
}

static void write_document(struct output *out, const char *heading, const struct view *views,
			   size_t count)
{
	uint32_t depth = 0;
	for (size_t i = 0; i < count; i++)
		depth = MAX(depth, drawn_depth(&views[i]));
	output_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%u\">\n"
		      "<style><![CDATA[\n%s]]></style>\n"
		      "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
		      "<text id=\"heading\" x=\"8\" y=\"20\">",
		      HEADER_HEIGHT + (depth + 2) * ROW_HEIGHT, flame_style);
	output_markup(out, heading);
	output_text(out, "</text>\n<text id=\"details\" x=\"8\" y=\"58\"/>\n"
			 "<text id=\"search\" x=\"99%\" y=\"40\">Search</text>\n");
	for (size_t i = 0; i < count; i++) {
		const char *chosen = i ? "" : " chosen";
		output_printf(out,
			      "<text class=\"tab%s\" x=\"%zu\" y=\"40\">%s</text>\n"
			      "<g class=\"view%s\"%s>\n",
			      chosen, 8 + i * TAB_WIDTH, views[i].title, chosen,
			      i ? " display=\"none\"" : "");
		write_frame(out, &views[i], nodes_of(&views[i]), 0);
		output_text(out, "</g>\n");
	}
	output_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

static bool write_flame(struct export_job *job, GError **error)
{
	struct cost_list costs = cost_list(job->profile, job->options->cost);
	struct view views[COSTS];
	size_t count = 0;
	for (size_t i = 0; i < costs.count; i++)
		if (!i || costs.kinds[i]->drawn)
			views[count++] = (struct view){ costs.kinds[i]->title, job->profile,
							costs.kinds[i] };
	const struct run *run = &job->profile->catalog->run;
	g_autofree char *heading =
		g_strconcat(run->label, *run->label ? ": " : "", run->target, NULL);
	write_document(job->output, heading, views, count);
	return true;
}

const struct format flame_format = {
	.name = "flame",
	.file_patterns = (const char *const[]){ "*.svg", NULL },
	.finish = write_flame,
};

static uint32_t frame_number(struct difference *difference, const struct view *view,
			     const struct node *node)
{
	const char *object = catalog_function(view->profile->catalog, node->function)->object;
	g_autofree char *key = g_strconcat(name_of(view, node), "\n", short_path(object), NULL);
	uint32_t number;
	name_number(difference->frames, key, &number);
	return number;
}

static void add_run(struct difference *difference, struct view *view, int side)
{
	enum cost cost = view->kind->cost;
	const struct tree *tree = profile_tree(view->profile, cost);
	view->paths = g_new0(uint32_t, tree->count);
	for (uint32_t id = 0; id < tree->count; id++) {
		const struct node *node = &tree->nodes[id];
		if (id) {
			uint64_t key = id_pair(view->paths[node->parent],
					       frame_number(difference, view, node));
			uint32_t *path = id_map_slot(&difference->paths, key);
			if (!*path) {
				*path = difference->changes->len;
				g_array_set_size(difference->changes, *path + 1);
			}
			view->paths[id] = *path;
		}
		struct change *change =
			&g_array_index(difference->changes, struct change, view->paths[id]);
		change->self[side] += node->self[cost];
		change->total[side] += node->total[cost];
	}
}

void flame_write_difference(struct output *out, const struct profile *before,
			    const struct profile *after, enum cost cost)
{
	g_autoptr(GHashTable) frames = name_numbers_create();
	g_autoptr(GArray) changes = g_array_new(FALSE, TRUE, sizeof(struct change));
	g_array_set_size(changes, 1);
	struct difference difference = { .frames = frames, .changes = changes, .largest = 1 };
	const struct cost_kind *kind = cost_kind(cost);
	struct view views[] = {
		{ "Widths after", after, kind, &difference },
		{ "Widths before", before, kind, &difference },
	};
	add_run(&difference, &views[0], 1);
	add_run(&difference, &views[1], 0);
	for (unsigned i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);
		difference.largest = fmax(difference.largest,
					  fabs((double)change->self[1] - (double)change->self[0]));
	}
	const char *from = before->catalog->run.label, *to = after->catalog->run.label;
	g_autofree char *heading =
		g_strdup_printf("%s, %s → %s: red grew, blue shrank", kind->title,
				*from ? from : "before", *to ? to : "after");
	write_document(out, heading, views, G_N_ELEMENTS(views));
	g_free(views[0].paths);
	g_free(views[1].paths);
	id_map_clear(&difference.paths);
}
