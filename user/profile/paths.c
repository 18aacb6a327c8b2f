/* Where a traced call stands in the tree, given the open call around it and its own stack. */
#include "profile/tallies.h"

#define MOST_FRAMES 1024
#define MOST_TAIL_CALLS 8

/* Recursion can make paths without end, so a crowded tree takes no more deep ones. */
static uint32_t depth_limit(const struct collector *collector)
{
	uint32_t paths = keyed_count(&collector->paths);
	return paths < 200000 ? 256 : paths < 300000 ? 16 : 3;
}

/* The frames below the innermost one of function; all of them, and false, if it has none. */
static bool frames_below(const struct catalog *catalog, uint32_t function, uint32_t stack,
			 uint32_t *count)
{
	for (*count = 0; stack && *count < MOST_FRAMES; ++*count) {
		if (catalog_frame(catalog, stack)->function == function)
			return true;
		stack = catalog_stack(catalog, stack)->caller;
	}
	return false;
}

uint32_t frames_below_path(const struct collector *collector, uint32_t path, uint32_t stack)
{
	/* A function that ended in a tail call has no frame, but its caller does. */
	uint32_t count = 0;
	for (int tries = 0; tries < MOST_TAIL_CALLS; tries++) {
		const struct path *at = collector_path(collector, path);
		if (frames_below(collector->catalog, at->function, stack, &count) || !at->parent)
			break;
		path = at->parent;
	}
	return count;
}

static uint32_t frames_between(const struct collector *collector, const struct site *site,
			       const struct site *outer, bool whole_stack)
{
	/* A tail call returns to where its caller would have. */
	if (outer && outer->stack == site->stack && !whole_stack && outer->tally != site->tally)
		return 0;
	if (whole_stack)
		return frames_below_path(collector, site->outer_path, site->stack);
	uint32_t count;
	frames_below(collector->catalog, outer ? outer->tally->function : 0, site->stack, &count);
	return count;
}

static uint32_t child_path(struct collector *collector, uint32_t parent, uint32_t function,
			   bool inlined)
{
	uint32_t id = keyed_index(&collector->paths, id_pair(parent + 1, function));
	struct path *path = collector_path(collector, id);
	if (!path->depth)
		*path = (struct path){ .parent = parent,
				       .function = function,
				       .depth = collector_path(collector, parent)->depth + 1,
				       .inlined = inlined };
	return id;
}

static uint32_t path_through(struct collector *collector, uint32_t path, uint32_t stack,
			     uint32_t count)
{
	const struct location *frames[MOST_FRAMES];
	for (uint32_t i = 0; i < count; i++) {
		frames[i] = catalog_frame(collector->catalog, stack);
		stack = catalog_stack(collector->catalog, stack)->caller;
	}
	for (uint32_t i = count; i > 0; i--)
		path = child_path(collector, path, frames[i - 1]->function, frames[i - 1]->inlined);
	return path;
}

void place_site(struct collector *collector, struct site *site, const struct site *outer,
		bool whole_stack)
{
	uint32_t parent = site->outer_path = outer ? outer->path : 0;
	uint32_t limit = depth_limit(collector);
	site->between = frames_between(collector, site, outer, whole_stack);
	site->flattened = collector_path(collector, parent)->depth + site->between >= limit;
	if (site->flattened) {
		collector->flattened = true;
		while (collector_path(collector, parent)->depth >= limit)
			parent = collector_path(collector, parent)->parent;
	} else {
		parent = path_through(collector, parent, site->stack, site->between);
	}
	site->path = child_path(collector, parent, site->tally->function, false);
	collector_path(collector, site->path)->traced = true;
	collector_path(collector, site->path)->inlined = false;
}
