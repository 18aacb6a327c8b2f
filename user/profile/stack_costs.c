/* Spreads the costs of stacks over a profile's trees, rows, edges and lines. */
#include "profile/builder.h"

#include <string.h>

/* One entry of the catalog's stacks, with the costs at and below it. Frame 0 is the root. */
struct frame {
	const struct location *location;
	uint32_t caller, stack, node;
	uint64_t self[COSTS], total[COSTS];
};

static uint32_t pop_stack(struct builder *builder)
{
	uint32_t stack = g_array_index(builder->scratch, uint32_t, builder->scratch->len - 1);
	g_array_set_size(builder->scratch, builder->scratch->len - 1);
	return stack;
}

/* A caller's frame is always added before its callee's. */
static struct frame *frame_for(struct builder *builder, uint32_t stack)
{
	for (; !id_map_get(&builder->frames.places, stack);
	     stack = catalog_stack(builder->catalog, stack)->caller)
		g_array_append_val(builder->scratch, stack);
	uint32_t index = keyed_index(&builder->frames, stack);
	while (builder->scratch->len) {
		stack = pop_stack(builder);
		const struct location *location = catalog_frame(builder->catalog, stack);
		uint32_t parent = keyed_at(&builder->frames, struct frame, index)->node;
		struct frame frame = { location, index, stack };
		frame.node =
			tree_child(&builder->stacks, parent, location->function, location->inlined);
		index = keyed_index(&builder->frames, stack);
		*keyed_at(&builder->frames, struct frame, index) = frame;
	}
	return keyed_at(&builder->frames, struct frame, index);
}

static struct node *node_under_call(struct builder *builder, const struct stack_tally *tally)
{
	uint32_t stack = tally->stack;
	for (uint32_t left = frames_below_path(builder->collector, tally->path, stack); left;
	     left--) {
		g_array_append_val(builder->scratch, stack);
		stack = catalog_stack(builder->catalog, stack)->caller;
	}
	uint32_t node = tally->path;
	while (builder->scratch->len) {
		const struct location *at = catalog_frame(builder->catalog, pop_stack(builder));
		node = tree_child(&builder->calls, node, at->function, at->inlined);
	}
	return keyed_at(&builder->calls, struct node, node);
}

/* A tail call or a cut stack leaves an open call without a frame. The costs are its own still. */
static void add_to_frameless_calls(struct builder *builder, const struct stack_tally *tally,
				   uint32_t number)
{
	uint32_t stack = tally->stack;
	for (int steps = 0; stack && steps < DEEPEST_NODE; steps++) {
		*id_map_slot(&builder->last_seen,
			     catalog_frame(builder->catalog, stack)->function) = number;
		stack = catalog_stack(builder->catalog, stack)->caller;
	}
	for (const struct path *path = collector_path(builder->collector, tally->path);
	     !stack && path->depth; path = collector_path(builder->collector, path->parent)) {
		if (!path->traced || id_map_get(&builder->last_seen, path->function) == number)
			continue;
		*id_map_slot(&builder->last_seen, path->function) = number;
		costs_add(builder_row(builder, path->function)->total, tally->costs);
	}
}

static void add_stack_tally(struct builder *builder, uint32_t index)
{
	struct stack_tally tally =
		*keyed_at(&builder->collector->stacks, struct stack_tally, index);
	if (tally.peak_number != builder->collector->heap.peak_number)
		tally.costs[COST_PEAK] = tally.live;
	costs_add(builder->profile->total, tally.costs);
	costs_add(frame_for(builder, tally.stack)->self, tally.costs);
	if (has_traced_calls(builder))
		costs_add(node_under_call(builder, &tally)->self, tally.costs);
	if (tally.path)
		add_to_frameless_calls(builder, &tally, index + 1);
}

/* Recursion must not count twice, so only a function's or a line's outermost frame counts. */
static void find_repeats(const struct frame *frames, const struct frame *frame, bool *function,
			 bool *line)
{
	const struct location *own = frame->location;
	*function = *line = false;
	for (int steps = 0; frame->caller && steps < DEEPEST_NODE && !*line; steps++) {
		frame = &frames[frame->caller];
		if (frame->location->function != own->function)
			continue;
		*function = true;
		*line = frame->location->line == own->line && frame->location->file == own->file;
	}
}

static void add_frame(struct builder *builder, struct frame *frames, struct frame *frame)
{
	uint32_t function = frame->location->function;
	costs_add(frame->total, frame->self);
	costs_add(frames[frame->caller].total, frame->total);
	bool function_repeats, line_repeats;
	find_repeats(frames, frame, &function_repeats, &line_repeats);

	struct line_profile *line = builder_line(builder, frame->location);
	costs_add(line->self, frame->self);
	if (!line_repeats)
		costs_add(line->total, frame->total);
	struct function_profile *row = builder_row(builder, function);
	costs_add(row->self, frame->self);
	struct edge *edge = builder_edge(builder, frames[frame->caller].location, function);
	if (!function_repeats) {
		costs_add(row->total, frame->total);
		costs_add(edge->total, frame->total);
	}
	if (!frame->caller &&
	    !strcmp(catalog_function(builder->catalog, function)->name, CUT_STACK_NAME))
		builder->profile->cut_samples += frame->total[COST_SAMPLES];
}

static void list_stacks(struct profile *profile, const struct frame *frames, uint32_t count)
{
	GArray *stacks = g_array_new(FALSE, FALSE, sizeof(struct stack_profile));
	for (uint32_t i = 0; i < count; i++) {
		struct stack_profile stack = { frames[i].stack };
		costs_add(stack.self, frames[i].self);
		if (!costs_are_zero(stack.self))
			g_array_append_val(stacks, stack);
	}
	profile->stack_count = stacks->len;
	profile->stack_costs = (void *)g_array_free(stacks, FALSE);
}

void builder_add_stacks(struct builder *builder)
{
	const struct collector *collector = builder->collector;
	builder->frames = keyed_of(struct frame);
	builder->scratch = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	keyed_get(&builder->frames, struct frame, 0)->location =
		catalog_location(builder->catalog, 0);
	for (uint32_t i = 0; i < keyed_count(&collector->stacks); i++)
		add_stack_tally(builder, i);
	struct frame *frames = keyed_at(&builder->frames, struct frame, 0);
	for (uint32_t i = keyed_count(&builder->frames); i-- > 0;) {
		costs_add(keyed_at(&builder->stacks, struct node, frames[i].node)->self,
			  frames[i].self);
		if (i)
			add_frame(builder, frames, &frames[i]);
	}
	list_stacks(builder->profile, frames, keyed_count(&builder->frames));
	for (uint32_t i = 0; i < keyed_count(&collector->hits); i++) {
		const struct hit_tally *hits = keyed_at(&collector->hits, struct hit_tally, i);
		const struct location *at = catalog_location(builder->catalog, hits->location);
		builder_line(builder, at)->hits += hits->count;
		builder_row(builder, at->function);
	}
	keyed_clear(&builder->frames);
	g_array_unref(builder->scratch);
	id_map_clear(&builder->last_seen);
}
