/* Who called whom, and how long the calls took: the tree, callers, histograms, a slow call. */
#include "base/text.h"
#include "export/views.h"
#include "profile/order.h"

#include <inttypes.h>
#include <stdlib.h>

#define TREE_ROWS 100
#define SLOW_CALL_ROWS 20
#define CALLER_FRAMES 6
#define LEAST_UNTRACED_SHARE 0.01
#define EDGE_ROWS 10
#define BAR_WIDTH 40

static void add_stack_costs(struct grid *grid, const uint64_t *costs)
{
	grid_nonzero(grid, "~CPU", UNIT_TIME, costs[COST_CPU]);
	grid_nonzero(grid, "WAIT", UNIT_TIME, costs[COST_WAIT]);
	grid_nonzero(grid, "BYTES", UNIT_BYTES, costs[COST_ALLOCATED]);
}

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
	add_stack_costs(tree->grid, node->total);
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

static int costliest_first(const void *one, const void *other)
{
	static const enum cost costs[] = { COST_TIME, COST_CALLS, COST_CPU, COST_WAIT };
	const struct edge *a = *(void *const *)one, *b = *(void *const *)other;
	int order = 0;
	for (size_t i = 0; !order && i < G_N_ELEMENTS(costs); i++)
		order = ORDER(b->total[costs[i]], a->total[costs[i]]);
	return order;
}

static void add_edge_row(struct grid *grid, const struct profile *profile, const struct edge *edge,
			 bool incoming)
{
	grid_nonzero(grid, "CALLS", UNIT_COUNT, edge->total[COST_CALLS]);
	grid_nonzero(grid, "TOTAL", UNIT_TIME,
		     edge->total[COST_CALLS] ? edge->total[COST_TIME] : 0);
	add_stack_costs(grid, edge->total);
	const struct function_profile *other =
		profile_function(profile, incoming ? edge->caller : edge->callee);
	g_autofree char *place =
		edge->line ? source_place(profile->catalog, edge->caller, edge->file, edge->line)
			   : NULL;
	grid_label(grid, (struct label){ incoming ? "from " : "to   ",
					 other ? other->name : "(an unknown caller)", place });
}

/* Returns how many did not fit. */
static uint32_t add_edge_rows(const struct view *view, struct grid *grid,
			      const struct function_profile *row, bool incoming)
{
	const struct profile *profile = view->profile;
	g_autoptr(GPtrArray) edges = g_ptr_array_new();
	for (const struct edge *edge = incoming ? row->edges_in : row->edges_out; edge;
	     edge = incoming ? edge->next_in : edge->next_out) {
		bool shows = edge->total[COST_CALLS] || edge->total[COST_CPU] ||
			     edge->total[COST_WAIT] || edge->total[COST_ALLOCATED];
		if (shows)
			g_ptr_array_add(edges, (void *)edge);
	}
	g_ptr_array_sort(edges, costliest_first);
	uint32_t shown = MIN(edges->len, MAX(view->top, EDGE_ROWS));
	for (uint32_t i = 0; i < shown; i++)
		add_edge_row(grid, profile, edges->pdata[i], incoming);
	return edges->len - shown;
}

static void heading_for(const struct view *view, const char *title,
			const struct function_profile *row)
{
	g_autofree char *name =
		name_shortened(row->name, view->page->width - text_width(title) - 1);
	page_heading(view->page, "%s %s", title, name);
}

void view_callers(const struct view *view, const struct function_profile *row)
{
	g_autoptr(Grid) grid = grid_create("FUNCTION AND CALL SITE");
	uint32_t hidden = add_edge_rows(view, grid, row, true);
	hidden += add_edge_rows(view, grid, row, false);
	if (!row->depth)
		return;
	heading_for(view, "Callers and callees of", row);
	page_grid(view->page, 0, grid);
	page_hidden(view->page, hidden, "call site");
}

static char *bar(const struct page *page, uint64_t count, uint64_t most)
{
	int length = (int)((double)count / (double)most * MIN(BAR_WIDTH, page->width / 2));
	GString *bar = g_string_new(count && !length ? "." : "");
	for (int i = 0; i < length; i++)
		g_string_append(bar, page->unicode ? "█" : "#");
	return g_string_free(bar, FALSE);
}

void view_histogram(const struct view *view, const struct function_profile *row)
{
	const struct histogram *durations = row->durations;
	if (!durations->count)
		return;
	/* Bin n has the durations that are n bits long. */
	unsigned first = g_bit_storage(durations->min),
		 last = MIN(g_bit_storage(durations->max), 63);
	uint64_t counts[64], below = 0, most = 1;
	for (unsigned bin = first; bin <= last; bin++) {
		counts[bin] = histogram_count_to(durations, (UINT64_C(1) << bin) - 1) - below;
		below += counts[bin];
		most = MAX(most, counts[bin]);
	}
	g_autoptr(Grid) grid = grid_create("");
	for (unsigned bin = first; bin <= last; bin++) {
		grid_quantity(grid, "FROM", UNIT_TIME, bin > 1 ? UINT64_C(1) << (bin - 1) : 0);
		grid_quantity(grid, "TO", UNIT_TIME, UINT64_C(1) << bin);
		grid_quantity(grid, "CALLS", UNIT_COUNT, counts[bin]);
		grid_share(grid, "SHARE", counts[bin], durations->count);
		g_autofree char *length = bar(view->page, counts[bin], most);
		grid_label(grid, (struct label){ .name = length, .verbatim = true });
	}
	heading_for(view, "Durations of", row);
	page_grid(view->page, 0, grid);
}

static void view_values(struct page *page, const char *title, const char *values)
{
	if (!values)
		return;
	g_auto(GStrv) items = g_strsplit(values, "\n", 0);
	g_autoptr(GString) list = g_string_new(NULL);
	for (char **item = items; *item; item++) {
		g_autofree char *printable = text_printable(*item);
		if (*printable)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "", printable);
	}
	page_paragraph(page, 2, STYLE_PLAIN, "%s: %s", title, list->str);
}

static void view_wait_split(struct page *page, const struct profile *profile, uint32_t function)
{
	static const char *const parts[] = { "running",		  "waiting for a CPU",
					     "waiting on a lock", "waiting on I/O",
					     "sleeping",	  "in other waits" };
	g_autoptr(GString) split = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		uint64_t time;
		column_value(profile, profile_function(profile, function), COLUMN_RUNNING + i,
			     &time);
		if (time)
			g_string_append_printf(split, "%s%s %s", split->len ? ", " : "",
					       text_duration((double)time).text, parts[i]);
	}
	page_paragraph(page, 2, STYLE_PLAIN, "%s", split->str);
}

static void view_slow_heading(struct page *page, const struct catalog *catalog, uint64_t begin,
			      const struct call *call, const char *full_name)
{
	static const char *const endings[] = { [EXIT_RETURNED] = "",
					       [EXIT_UNWOUND] = ", unwound",
					       [EXIT_UNKNOWN] = " or more: its end was not seen",
					       [EXIT_UNFINISHED] = " so far, unfinished" };
	const struct track *track = catalog_track(catalog, call->track);
	g_autofree char *name = name_shortened(full_name, page->width - 30);
	page_heading(page, "Slow call: %s took %s%s", name,
		     text_duration((double)call->duration).text, endings[call->exit]);
	int64_t microseconds = (int64_t)(call->start + catalog->run.wall_offset) / 1000;
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(microseconds / G_USEC_PER_SEC);
	g_autofree char *clock = time ? g_date_time_format(time, "%T") : g_strdup("?");
	page_paragraph(page, 2, STYLE_PLAIN, "%s %s.%03d UTC (+%s), thread %u (%s), process %u",
		       call->continued ? "open since before" : "at", clock,
		       (int)(microseconds / 1000 % 1000),
		       text_duration((double)(call->start - begin)).text, track->tid,
		       track->thread_name, track->pid);
}

/* The call is its profile's first path, and the frames above it are that path's. */
static uint32_t node_of_call(const struct profile *profile)
{
	uint32_t id = 1;
	while (!profile->calls.nodes[id].traced)
		id++;
	return id;
}

void view_slow_call(struct page *page, const struct catalog *catalog, uint64_t begin,
		    const struct slow_call *slow, bool brief)
{
	const struct profile *profile = slow->profile;
	uint32_t function = slow->call.function;
	view_slow_heading(page, catalog, begin, &slow->call,
			  profile ? profile_function(profile, function)->name
				  : catalog_function(catalog, function)->name);
	view_values(page, "arguments", slow->arguments);
	view_values(page, "result", slow->result);
	if (brief) {
		page_paragraph(page, 2, STYLE_DIM, "inside the slow call before it on this thread");
		return;
	}
	if (profile)
		view_wait_split(page, profile, function);
	if (slow->stack)
		page_paragraph(page, 2, STYLE_PLAIN, "called from");
	view_stack(page, catalog, slow->stack, CALLER_FRAMES);
	if (!profile) {
		page_paragraph(page, 2, STYLE_DIM, "no profile: it lay under too many long calls");
		return;
	}
	view_tree(&(struct view){ page, profile, .top = SLOW_CALL_ROWS }, node_of_call(profile), 2);
	for (uint32_t i = 0; i < profile->loss_notes; i++)
		page_paragraph(page, 2, STYLE_WARNING, "%s", (char *)profile->notes->pdata[i]);
	if (slow->path) {
		g_autofree char *path = text_printable(slow->path);
		g_string_append_printf(page->text, "  profile: %s\n", path);
	}
}
