/* The call tree, cut to its heaviest paths. */
#include "base/order.h"
#include "export/places.h"
#include "export/views.h"

#define TREE_ROWS 100
#define LEAST_UNTRACED_SHARE 0.01

/* The largest share that costs have of any of the whole's. It never grows down a tree. */
static double weight_of(const uint64_t *costs, const uint64_t *whole)
{
	/* CPU and waiting time are parts of the traced time, if that is the larger. */
	uint64_t time = MAX(whole[COST_TIME], whole[COST_CPU] + whole[COST_WAIT]);
	double weight = (double)MAX(costs[COST_TIME], costs[COST_CPU] + costs[COST_WAIT]) /
			(double)MAX(time, 1);
	return MAX(weight, (double)costs[COST_ALLOCATED] / (double)MAX(whole[COST_ALLOCATED], 1));
}

struct tree_view {
	const struct profile *profile;
	const struct node *nodes;
	struct grid *grid;
	uint32_t root;
	int deepest_indent, step;
	bool *shown;
	int *levels; /* of indentation */
};

static int heaviest_first(const void *one, const void *other, void *data)
{
	const struct tree_view *tree = data;
	const uint64_t *whole = tree->nodes[tree->root].total;
	uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
	return ORDER(weight_of(tree->nodes[b].total, whole), weight_of(tree->nodes[a].total, whole))
		       ?: ORDER(a, b);
}

static bool is_plumbing(const struct tree_view *tree, const struct node *node)
{
	const struct function *function = catalog_function(tree->profile->catalog, node->function);
	return !node->traced &&
	       (function->kind == FUNCTION_KERNEL || is_standard_library(function, function->file));
}

static bool matters(const struct tree_view *tree, const struct node *node, const uint64_t *costs)
{
	/* Every wait ends in the same frames of the scheduler. */
	const uint64_t cpu[COSTS] = { [COST_CPU] = costs[COST_CPU] };
	bool kernel =
		catalog_function(tree->profile->catalog, node->function)->kind == FUNCTION_KERNEL;
	return node->traced || costs[COST_CALLS] ||
	       weight_of(kernel ? cpu : costs, tree->nodes[tree->root].total) >=
		       LEAST_UNTRACED_SHARE;
}

/* Of a library's or the kernel's frames, only the first shows, and those with costs of their own.
 */
static void append_children(const struct tree_view *tree, uint32_t parent, GArray *ids)
{
	g_autoptr(GArray) parents = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_array_append_val(parents, parent);
	for (uint32_t i = 0; i < parents->len; i++) {
		const struct node *above = &tree->nodes[g_array_index(parents, uint32_t, i)];
		for (uint32_t id = above->first_child; id; id = tree->nodes[id].next_sibling) {
			const struct node *node = &tree->nodes[id];
			bool folded = is_plumbing(tree, above) && is_plumbing(tree, node) &&
				      !matters(tree, node, node->self);
			tree->levels[id] = parent ? tree->levels[parent] + 1 : 0;
			if (matters(tree, node, node->total))
				g_array_append_vals(folded ? parents : ids, &id, 1);
		}
	}
}

/* Returns how many nodes did not fit. */
static uint32_t choose_nodes(struct tree_view *tree, uint32_t limit)
{
	g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	append_children(tree, tree->root, ids);
	for (uint32_t i = 0; i < ids->len; i++)
		append_children(tree, g_array_index(ids, uint32_t, i), ids);
	g_array_sort_with_data(ids, heaviest_first, tree);
	tree->step = 2;
	for (uint32_t i = 0; i < MIN(ids->len, limit); i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		tree->shown[id] = true;
		if (tree->levels[id] * 2 > tree->deepest_indent)
			tree->step = 1;
	}
	return ids->len - MIN(ids->len, limit);
}

static void add_node_row(const struct tree_view *tree, const struct node *node, int level)
{
	if (node->traced) {
		grid_quantity(tree->grid, "CALLS", UNIT_COUNT, node->self[COST_CALLS]);
		grid_quantity(tree->grid, "TOTAL", UNIT_TIME, node->total[COST_TIME]);
		grid_quantity(tree->grid, "SELF", UNIT_TIME, node->self[COST_TIME]);
	} else {
		grid_blank(tree->grid, "CALLS");
		grid_blank(tree->grid, "TOTAL");
		grid_blank(tree->grid, "SELF");
	}
	grid_stack_costs(tree->grid, node->total);
	g_autofree char *prefix =
		level <= tree->deepest_indent
			? g_strdup_printf("%*s", level * tree->step, "")
			: g_strdup_printf("%*s[%d] ", tree->deepest_indent - 4, "", level);
	grid_label(tree->grid,
		   (struct label){ prefix, profile_function(tree->profile, node->function)->name,
				   node->inlined ? "inlined" : NULL });
}

static void add_tree_rows(struct tree_view *tree)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_array_append_val(pending, tree->root);
	while (pending->len) {
		uint32_t id = g_array_index(pending, uint32_t, pending->len - 1);
		g_array_set_size(pending, pending->len - 1);
		if (id && id != tree->root && !tree->shown[id])
			continue;
		if (id)
			add_node_row(tree, &tree->nodes[id], tree->levels[id]);
		append_children(tree, id, g_array_set_size(children, 0));
		g_array_sort_with_data(children, heaviest_first, tree);
		for (uint32_t i = children->len; i > 0; i--)
			g_array_append_val(pending, g_array_index(children, uint32_t, i - 1));
	}
}

void view_tree(const struct view *view, uint32_t root, int indent)
{
	g_autoptr(Grid) grid = grid_create("FUNCTION");
	g_autofree bool *shown = g_new0(bool, view->profile->calls.count);
	g_autofree int *levels = g_new0(int, view->profile->calls.count);
	bool timed = view->profile->total[COST_TIME];
	struct tree_view tree = { .profile = view->profile,
				  .nodes = view->profile->calls.nodes,
				  .grid = grid,
				  .root = root,
				  .deepest_indent = MAX(view->page->width - (timed ? 66 : 44), 8),
				  .shown = shown,
				  .levels = levels };
	uint32_t hidden = choose_nodes(&tree, view->top ?: TREE_ROWS);
	add_tree_rows(&tree);
	page_grid(view->page, indent, grid);
	if (!root)
		page_hidden(view->page, hidden, "call path");
	else if (hidden)
		page_paragraph(view->page, indent, STYLE_DIM, "... and %u more call path%s", hidden,
			       plural(hidden));
}
