/* A collector's running sums: written as events come, and read to make a profile. */
#pragma once

#include "profile/collector.h"
#include "profile/keyed.h"
#include "profile/remarks.h"
#include "profile/series.h"

/* A chain of callers, and a node of the call tree to be. Path 0 is the root. */
struct path {
	uint32_t parent, function, depth;
	bool traced, inlined;
};

struct function_tally {
	uint32_t function;
	bool probes_out, over_budget;
	uint64_t probes_changed; /* when, or 0 */
	uint64_t traced_before;	 /* ns of tracing up to then */
	uint64_t ends[EXIT_UNFINISHED + 1];
	uint64_t longest_unfinished;
	uint64_t waited[WAIT_KINDS];
	struct histogram durations;
};

/* The calls of one function that were made from one stack, inside one path. */
struct site {
	struct function_tally *tally;
	uint32_t function, outer_path, path, stack;
	uint32_t between; /* the stack's innermost frames that lie between the two paths */
	bool flattened;	  /* those frames are not in path */
	uint64_t calls, outer_calls;
	uint64_t self, total, outer_total;
	uint64_t debt; /* probe cost that its intervals were too short to give up */
};

/* The samples, waits and heap costs of one stack, inside one path. */
struct stack_tally {
	uint32_t path, stack;
	uint64_t costs[COSTS];
	uint64_t live;	      /* bytes, in processes that still run */
	uint64_t peak_number; /* COST_PEAK is out of date unless this is the heap's */
};

struct open_call {
	struct site *site;
	uint64_t start, start_clock;
	char *arguments;
	uint32_t function;
	uint32_t last_outer; /* the depth of the nearest call, up to this one, that is outermost */
	bool outermost;	     /* of its function's calls on the track */
	bool continued;
};

/* A track that has open calls. An idle lane is used again for another track. */
struct lane {
	uint32_t track, number;
	uint32_t depth, capacity;
	struct open_call *calls;
	struct id_map openness; /* function -> enum openness, among calls that are not shallow */
	uint64_t time;		/* of the last entry or exit */
	uint64_t clock;		/* runs as time does, less probe cost, and never backwards */
	char *result;
	struct site *latest; /* of the last call that began: a loop makes the same again */
};

struct heap {
	GHashTable *processes; /* pid -> struct id_map of address -> index in blocks */
	GArray *blocks;
	uint32_t spare_block;
	uint64_t live, peak, peak_number;
};

struct collector {
	const struct catalog *catalog;
	struct collector_options options;
	struct remarks *remarks;
	uint64_t begin, end;

	struct keyed paths;	/* (parent, function) -> struct path */
	struct keyed functions; /* function -> struct function_tally * */
	struct keyed sites;	/* a hash of (outer path, function, stack) -> struct site * */
	struct keyed stacks;	/* (path, stack) -> struct stack_tally */
	struct keyed hits;	/* location -> struct hit_tally */
	bool flattened;

	GPtrArray *lanes, *idle_lanes;
	struct id_map track_lanes; /* track -> its lane's number */
	struct lane *lane;	   /* the last event's */

	struct heap heap;
	struct timeline timeline;
	struct resident_series resident;
	uint64_t overhead, probe_samples, lost[LOSS_KINDS];
};

struct hit_tally {
	uint32_t location;
	uint64_t count;
};

#define collector_path(collector, id) keyed_at(&(collector)->paths, struct path, id)
/* How many of a whole stack's innermost frames were called, directly or not, by path's call. */
uint32_t frames_below_path(const struct collector *collector, uint32_t path, uint32_t stack);
/* Fills in where in the tree a new site stands. */
void place_site(struct collector *collector, struct site *site, const struct site *outer,
		bool whole_stack);

struct stack_tally *stack_tally_for(struct collector *collector, uint32_t path, uint32_t stack);
void heap_allocate(struct collector *collector, uint32_t path, const struct event *event);
/* Returns the bytes freed: 0 if the block is unknown. */
uint64_t heap_release(struct collector *collector, const struct event *event);
void heap_clear(struct heap *heap);

void add_run_notes(const struct collector *collector, struct profile *profile);
void add_function_note(const struct collector *collector, const struct profile *profile,
		       struct function_profile *row);
