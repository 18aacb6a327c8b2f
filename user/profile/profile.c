/* Turns a collector's tallies into trees, rows, edges and lines. */
#include "base/order.h"
#include "profile/builder.h"

#include <stdlib.h>
#include <string.h>

void costs_add(uint64_t *to, const uint64_t *costs)
{
	for (int cost = 0; cost < COSTS; cost++)
		to[cost] += costs[cost];
}

bool costs_are_zero(const uint64_t *costs)
{
	static const uint64_t nothing[COSTS];
	return !memcmp(costs, nothing, sizeof nothing);
}

struct function_profile *builder_row(struct builder *builder, uint32_t function)
{
	struct function_profile *row = keyed_get(&builder->rows, struct function_profile, function);
	row->function = function;
	return row;
}

static uint32_t number_for(struct id_map *numbers, uint64_t key)
{
	uint32_t *number = id_map_slot(numbers, key);
	if (!*number)
		*number = numbers->count;
	return *number;
}

struct line_profile *builder_line(struct builder *builder, const struct location *at)
{
	uint32_t file = number_for(&builder->files, (uintptr_t)at->file);
	uint32_t source = number_for(&builder->sources, id_pair(at->function, file));
	struct line_profile *line =
		keyed_get(&builder->lines, struct line_profile, id_pair(source, at->line));
	line->function = at->function;
	line->file = at->file;
	line->line = at->line;
	return line;
}

struct edge *builder_edge(struct builder *builder, const struct location *from, uint32_t callee)
{
	const struct line_profile *line = builder_line(builder, from);
	uint32_t index = line - keyed_at(&builder->lines, struct line_profile, 0);
	struct edge *edge = keyed_get(&builder->edges, struct edge, id_pair(index, callee));
	edge->caller = from->function;
	edge->callee = callee;
	edge->file = from->file;
	edge->line = from->line;
	return edge;
}

static struct location somewhere_in(const struct builder *builder, uint32_t function)
{
	return (struct location){ catalog_location(builder->catalog, 0)->file, function };
}

uint32_t tree_child(struct keyed *tree, uint32_t parent, uint32_t function, bool inlined)
{
	if (keyed_at(tree, struct node, parent)->depth == DEEPEST_NODE)
		parent = keyed_at(tree, struct node, parent)->parent;
	uint32_t id = keyed_index(tree, id_pair(parent + 1, function));
	struct node *node = keyed_at(tree, struct node, id);
	if (!node->depth) {
		node->function = function;
		node->parent = parent;
		node->depth = keyed_at(tree, struct node, parent)->depth + 1;
		node->inlined = inlined;
	}
	return id;
}

/* Paths become the first nodes of the call tree, and keep their ids. */
static void add_paths(struct builder *builder)
{
	for (uint32_t id = 1; id < keyed_count(&builder->collector->paths); id++) {
		const struct path *path = collector_path(builder->collector, id);
		tree_child(&builder->calls, path->parent, path->function, path->inlined);
		keyed_at(&builder->calls, struct node, id)->traced = path->traced;
	}
}

static bool path_is_recursive(const struct collector *collector, const struct path *path)
{
	for (uint32_t id = path->parent; id; id = collector_path(collector, id)->parent)
		if (collector_path(collector, id)->function == path->function)
			return true;
	return false;
}

/* The line from which the frame at stack was called, as far as the site knows it. */
static struct location caller_of(const struct builder *builder, const struct site *site,
				 uint32_t stack, uint32_t frames_left)
{
	const struct location *location = catalog_frame(builder->catalog, stack);
	uint32_t outer = collector_path(builder->collector, site->outer_path)->function;
	return frames_left || location->function == outer ? *location
							  : somewhere_in(builder, outer);
}

static void add_site_edges(struct builder *builder, const struct site *site)
{
	const struct collector *collector = builder->collector;
	struct location from = caller_of(builder, site, site->stack, site->between);
	struct edge *edge = builder_edge(builder, &from, site->tally->function);
	edge->total[COST_CALLS] += site->calls;
	edge->total[COST_TIME] += site->outer_total;
	edge->outer_calls += site->outer_calls;
	edge->self_time += site->self;

	const struct path *path = collector_path(collector, site->path);
	uint32_t stack = site->stack;
	for (uint32_t left = site->between; left; left--) {
		uint32_t callee = from.function;
		stack = catalog_stack(builder->catalog, stack)->caller;
		from = caller_of(builder, site, stack, left - 1);
		path = collector_path(collector, path->parent);
		builder_row(builder, callee);
		edge = builder_edge(builder, &from, callee);
		if (!site->flattened && !path_is_recursive(collector, path))
			edge->total[COST_TIME] += site->total;
	}
}

static void add_site(struct builder *builder, const struct site *site)
{
	uint32_t function = site->tally->function;
	const uint64_t costs[COSTS] = { [COST_CALLS] = site->calls, [COST_TIME] = site->self };
	costs_add(keyed_at(&builder->calls, struct node, site->path)->self, costs);
	costs_add(builder->profile->total, costs);

	const struct function *source = catalog_function(builder->catalog, function);
	struct location first_line = { source->file, function, source->line };
	costs_add(builder_line(builder, &first_line)->self, costs);

	struct function_profile *row = builder_row(builder, function);
	costs_add(row->self, costs);
	row->total[COST_CALLS] += site->calls;
	row->total[COST_TIME] += site->outer_total;
	row->outer_calls += site->outer_calls;
	add_site_edges(builder, site);
}

static void add_function(struct builder *builder, const struct function_tally *tally)
{
	const struct profile *profile = builder->profile;
	struct function_profile *row = builder_row(builder, tally->function);
	row->traced = true;
	row->over_budget = tally->over_budget;
	memcpy(row->ends, tally->ends, sizeof row->ends);
	memcpy(row->waited, tally->waited, sizeof row->waited);
	row->longest_unfinished = tally->longest_unfinished;
	row->durations = &tally->durations;
	row->traced_for = tally->traced_before;
	if (!tally->probes_out)
		row->traced_for += profile->end - MAX(tally->probes_changed, profile->begin);
}

/* In a live stream: what each open call would add if the run ended now. */
static void add_open_calls(struct builder *builder, const struct lane *lane)
{
	uint64_t pending = builder->profile->end - MIN(lane->time, builder->profile->end);
	for (uint32_t i = 0; i < lane->depth; i++) {
		const struct open_call *open = &lane->calls[i];
		struct site so_far = *open->site;
		so_far.calls = so_far.outer_calls = 0;
		so_far.self = i + 1 == lane->depth ? pending : 0;
		so_far.total = lane->clock + pending - open->start_clock;
		so_far.outer_total = open->outermost ? so_far.total : 0;
		add_site(builder, &so_far);
		struct function_profile *row = builder_row(builder, so_far.tally->function);
		row->ends[EXIT_UNFINISHED]++;
		row->longest_unfinished = MAX(row->longest_unfinished, so_far.total);
	}
}

static void add_traced_calls(struct builder *builder)
{
	const struct collector *collector = builder->collector;
	add_paths(builder);
	for (uint32_t i = 0; i < keyed_count(&collector->functions); i++)
		add_function(builder, *keyed_at(&collector->functions, struct function_tally *, i));
	for (uint32_t i = 0; i < keyed_count(&collector->sites); i++)
		add_site(builder, *keyed_at(&collector->sites, struct site *, i));
	for (uint32_t i = 0; i < collector->lanes->len; i++)
		add_open_calls(builder, collector->lanes->pdata[i]);
}

static struct tree finish_tree(struct builder *builder, struct keyed *nodes)
{
	struct tree tree;
	tree.nodes = keyed_steal(nodes, &tree.count);
	for (uint32_t id = tree.count - 1; id > 0; id--) {
		struct node *node = &tree.nodes[id];
		struct node *parent = &tree.nodes[node->parent];
		costs_add(node->total, node->self);
		costs_add(parent->total, node->total);
		node->next_sibling = parent->first_child;
		parent->first_child = id;
	}
	costs_add(tree.nodes[0].total, tree.nodes[0].self);

	/* A whole stack knows the depth better than a call site does, so that tree comes first. */
	for (uint32_t id = 1; id < tree.count; id++) {
		struct function_profile *row = builder_row(builder, tree.nodes[id].function);
		bool from_stacks = nodes == &builder->calls && row->total[COST_SAMPLES] +
								       row->total[COST_WAIT] +
								       row->total[COST_ALLOCATIONS];
		if (!row->depth || (!from_stacks && tree.nodes[id].depth < row->depth))
			row->depth = tree.nodes[id].depth;
	}
	return tree;
}

static int by_function(const void *one, const void *other)
{
	const struct function_profile *a = one, *b = other;
	return ORDER(a->function, b->function);
}

static int by_line(const void *one, const void *other)
{
	const struct line_profile *a = one, *b = other;
	return ORDER(a->function, b->function) ?: strcmp(a->file, b->file) ?: ORDER(a->line, b->line);
}

static int by_edge(const void *one, const void *other)
{
	const struct edge *a = one, *b = other;
	int order = ORDER(a->caller, b->caller) ?: ORDER(a->callee, b->callee);
	return order ?: strcmp(a->file, b->file) ?: ORDER(a->line, b->line);
}

static void finish_rows(struct builder *builder)
{
	static const struct histogram no_durations;
	const struct collector *collector = builder->collector;
	struct profile *profile = builder->profile;
	for (uint32_t id = 1; !collector->options.whole && id < collector->remarks->functions->len;
	     id++)
		if (remarks_about(collector->remarks, id)->traced ||
		    remarks_about(collector->remarks, id)->lines)
			builder_row(builder, id);
	g_array_sort(builder->rows.records, by_function);
	profile->functions = keyed_steal(&builder->rows, &profile->function_count);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		struct function_profile *row = &profile->functions[i];
		const struct function_remarks *about =
			remarks_about(collector->remarks, row->function);
		row->name = about->alias ?: catalog_function(builder->catalog, row->function)->name;
		row->lines = about->lines;
		if (!row->durations) {
			row->durations = &no_durations;
			row->traced = about->traced;
			row->traced_for = about->traced ? profile->end - profile->begin : 0;
		}
		add_function_note(collector, profile, row);
	}
}

static void link_edges(struct profile *profile)
{
	for (uint32_t i = profile->edge_count; i > 0; i--) {
		struct edge *edge = &profile->edges[i - 1];
		struct function_profile *callee = (void *)profile_function(profile, edge->callee);
		struct function_profile *caller = (void *)profile_function(profile, edge->caller);
		if (callee) {
			edge->next_in = callee->edges_in;
			callee->edges_in = edge;
		}
		if (caller) {
			edge->next_out = caller->edges_out;
			caller->edges_out = edge;
		}
	}
}

static void finish_lines(struct builder *builder)
{
	struct profile *profile = builder->profile;
	g_array_sort(builder->edges.records, by_edge);
	profile->edges = keyed_steal(&builder->edges, &profile->edge_count);
	/* The root's line was only ever the start of its edges. */
	GArray *lines = builder->lines.records;
	g_array_sort(lines, by_line);
	while (lines->len && !g_array_index(lines, struct line_profile, 0).function)
		g_array_remove_index(lines, 0);
	profile->lines = keyed_steal(&builder->lines, &profile->line_count);
}

struct profile *collector_profile(const struct collector *collector)
{
	struct profile *profile = g_new(struct profile, 1);
	*profile = (struct profile){
		.catalog = collector->catalog,
		.begin = collector->begin,
		.end = collector->end,
		.raw = collector->options.raw,
		.within = collector_has_within(collector),
		.overhead = collector->overhead,
		.probe_samples = collector->probe_samples,
		.notes = g_ptr_array_new_with_free_func(g_free),
	};
	memcpy(profile->lost, collector->lost, sizeof profile->lost);
	struct builder builder = {
		.collector = collector,
		.catalog = collector->catalog,
		.profile = profile,
		.calls = keyed_of(struct node),
		.stacks = keyed_of(struct node),
		.rows = keyed_of(struct function_profile),
		.lines = keyed_of(struct line_profile),
		.edges = keyed_of(struct edge),
	};
	keyed_index(&builder.calls, 0);
	keyed_index(&builder.stacks, 0);
	add_traced_calls(&builder);
	builder_add_stacks(&builder);
	id_map_clear(&builder.files);
	id_map_clear(&builder.sources);

	profile->calls = profile->stacks = finish_tree(&builder, &builder.stacks);
	if (has_traced_calls(&builder))
		profile->calls = finish_tree(&builder, &builder.calls);
	else
		keyed_clear(&builder.calls);
	finish_rows(&builder);
	finish_lines(&builder);
	link_edges(profile);
	timeline_copy_to(&collector->timeline, profile);
	resident_copy_to(&collector->resident, profile);
	add_run_notes(collector, profile);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	if (profile->calls.nodes != profile->stacks.nodes)
		g_free(profile->calls.nodes);
	g_free(profile->stacks.nodes);
	for (uint32_t i = 0; i < profile->function_count; i++)
		g_free((char *)profile->functions[i].note);
	g_free(profile->functions);
	g_free(profile->edges);
	g_free(profile->lines);
	g_free(profile->stack_costs);
	g_free(profile->timeline);
	g_free(profile->resident);
	g_ptr_array_unref(profile->notes);
	g_free(profile);
}

const struct function_profile *profile_function(const struct profile *profile, uint32_t function)
{
	const struct function_profile key = { function };
	if (!profile->function_count)
		return NULL;
	return bsearch(&key, profile->functions, profile->function_count, sizeof key, by_function);
}

uint64_t profile_lost(const struct profile *profile)
{
	uint64_t lost = 0;
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
		lost += profile->lost[kind];
	return lost;
}
