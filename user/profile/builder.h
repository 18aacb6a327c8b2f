/* A profile in the making. */
#pragma once

#include "profile/tallies.h"

#define DEEPEST_NODE 1024

struct builder {
	const struct collector *collector;
	const struct catalog *catalog;
	struct profile *profile;
	struct keyed calls, stacks; /* (parent, function) -> struct node */
	struct keyed frames;	    /* stack -> struct frame */
	struct keyed rows;	    /* function -> struct function_profile */
	struct id_map files;	    /* interned name -> a number */
	struct id_map sources;	    /* (function, that number) -> a number */
	struct keyed lines;	    /* (that number, line) -> struct line_profile */
	struct keyed edges;	    /* (index in lines, callee) -> struct edge */
	struct id_map last_seen; /* function -> the last stack tally, from 1, that counted for it */
	GArray *scratch;	 /* stack ids */
};

static inline bool has_traced_calls(const struct builder *builder)
{
	return keyed_count(&builder->collector->sites);
}

/* Each lookup adds what it does not find. Its result holds until that table next grows. */
struct function_profile *builder_row(struct builder *builder, uint32_t function);
struct line_profile *builder_line(struct builder *builder, const struct location *at);
struct edge *builder_edge(struct builder *builder, const struct location *from, uint32_t callee);
uint32_t tree_child(struct keyed *tree, uint32_t parent, uint32_t function, bool inlined);

/* Adds the samples, waits, heap costs and line hits. The traced calls come first. */
void builder_add_stacks(struct builder *builder);
