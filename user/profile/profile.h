/*
 * What an event stream adds up to: plain data, made by a collector and read by every view.
 * Times are ns with probe cost taken out, unless the collector was raw. Samples, waits and heap
 * figures never enter COST_CALLS or COST_TIME. Functions and tracks are the catalog's ids.
 */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"
#include "profile/histogram.h"

enum cost {
	/* Exact, from traced calls. */
	COST_CALLS,
	COST_TIME,
	/* Estimates. */
	COST_SAMPLES,
	COST_CPU, /* the ns that the samples stand for */
	/* Off the CPU: all of it, then its parts, at COST_WAITED + an enum wait_kind. */
	COST_WAIT,
	COST_WAITED,
	/* The heap. All but the two counts are bytes. */
	COST_ALLOCATIONS = COST_WAITED + WAIT_KINDS,
	COST_ALLOCATED,
	COST_FREED, /* charged to the stack that freed */
	COST_PEAK,  /* live when the heap was largest */
	COST_LEAKED,
	COST_LEAKED_BLOCKS,
	COSTS,
};

void costs_add(uint64_t *to, const uint64_t *costs);
bool costs_are_zero(const uint64_t *costs);

/*
 * Node 0 is the root, with function 0; a parent comes before its children; siblings have different
 * functions. total is self plus the children's totals. self[COST_CALLS] is the node's own calls.
 * A frame that was not traced has no calls and no self time.
 */
struct node {
	uint32_t function;
	uint32_t parent, first_child, next_sibling; /* 0 for none */
	uint32_t depth;				    /* the root's is 0 */
	bool traced;
	bool inlined;
	uint64_t self[COSTS], total[COSTS];
};

struct tree {
	struct node *nodes;
	uint32_t count;
};

struct function_profile {
	uint32_t function;
	const char *name;    /* its alias, if it has one */
	const char *note;    /* remarks and unusual ends, joined by "; ", or "" */
	uint32_t brief_note; /* its length without the last clause, on how long it was traced */
	bool traced;	     /* otherwise calls and time were not measured, and are 0 */
	bool lines;	     /* it matched --lines */
	bool over_budget;
	uint32_t depth; /* its least depth in a tree; 0 if it is in none */
	/* total includes callees and counts recursion once. COST_CALLS is the same in both. */
	uint64_t self[COSTS], total[COSTS];
	uint64_t outer_calls;		    /* calls made while no other was open on the track */
	uint64_t ends[EXIT_UNFINISHED + 1]; /* by enum exit_kind */
	uint64_t longest_unfinished;
	uint64_t waited[WAIT_KINDS];	   /* the part of total[COST_TIME] spent off the CPU */
	uint64_t traced_for;		   /* less than the run if its probes came or went */
	const struct histogram *durations; /* of calls seen from start to end; never NULL */
	const struct edge *edges_in, *edges_out; /* the first of each list, or NULL */
};

/*
 * All that one line of caller spent in callee. Caller 0 is the root. Only a stack's outermost
 * entry into callee carries costs, so the edges into a function add up to its total, recursive or
 * not; but what fell in a traced call that had no frame (after a tail call, or in a cut stack) is
 * in its total and on no edge. total[COST_CALLS] counts every call, and is 0 if callee was not
 * traced.
 */
struct edge {
	uint32_t caller, callee;
	const char *file; /* "" and line 0 if the call site is unknown */
	uint32_t line;
	uint64_t total[COSTS];
	uint64_t outer_calls;
	uint64_t self_time;		       /* callee's, in these calls */
	const struct edge *next_in, *next_out; /* of the callee's list, and of the caller's */
};

/*
 * One source line of one function; an inlined function has lines of its own. Traced calls and
 * self time stand on the function's first line, so the lines' self costs add up to the run's.
 * total includes callees, and has no calls or time: edges have those.
 */
struct line_profile {
	uint32_t function;
	const char *file;
	uint32_t line;
	uint64_t hits;
	uint64_t self[COSTS], total[COSTS];
};

/* The samples, waits and heap costs of one of the catalog's stacks. */
struct stack_profile {
	uint32_t stack;
	uint64_t self[COSTS];
};

/* A call that has ended. start and end are event times, so they nest on a track. */
struct call {
	uint64_t start, end;
	uint64_t duration; /* end - start, less probe cost, plus earlier */
	uint64_t earlier;  /* its time in earlier windows, where that is known */
	uint32_t function, track;
	uint32_t depth; /* traced calls open around it */
	uint8_t exit;	/* enum exit_kind */
	bool continued; /* it began in an earlier window */
};

struct resident_point {
	uint64_t time, bytes;
};

struct profile {
	const struct catalog *catalog;
	uint64_t begin, end; /* event times */
	uint64_t total[COSTS];

	/*
	 * Traced calls under their callers, with the other costs hung below the call that was open.
	 * Without --stacks a call's nearest caller is known, but not the frames above that.
	 */
	struct tree calls;
	/* Samples, waits and heap costs under their whole stacks; it has no calls or time. */
	struct tree stacks;

	struct function_profile *functions; /* in order of id */
	uint32_t function_count;
	struct edge *edges; /* in order of caller, callee, file and line */
	uint32_t edge_count;
	struct line_profile *lines; /* in order of function, file and line */
	uint32_t line_count;
	struct stack_profile *stack_costs; /* as the stacks tree, but with source lines */
	uint32_t stack_count;

	/* The longest calls, in order of track and start, parents first. */
	struct call *timeline;
	uint32_t timeline_count;
	uint64_t timeline_floor; /* calls shorter than this were left out */

	struct resident_point *resident; /* thinned to its highs in a long run */
	uint32_t resident_count;
	uint64_t resident_mean, resident_peak;

	bool raw;
	bool within;		/* it has only what happened inside the --within calls */
	uint64_t overhead;	/* probe cost inside traced calls: taken out, unless raw */
	uint64_t probe_samples; /* samples that fell in a probe, and are charged to nothing */
	uint64_t cut_samples;	/* those of total[COST_SAMPLES] whose stack was cut */
	uint64_t lost[LOSS_KINDS];
	GPtrArray *notes;    /* sentences about the run: overhead, losses, cut stacks, remarks */
	uint32_t loss_notes; /* the first so many say which figures are too low */
};

void profile_destroy(struct profile *profile);
typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_destroy)

/* Every function of a node, edge, line or call has one, but function 0. Otherwise NULL. */
const struct function_profile *profile_function(const struct profile *profile, uint32_t function);

uint64_t profile_lost(const struct profile *profile); /* records of any kind */
/* The tree in which a cost has its fullest stacks. */
static inline const struct tree *profile_tree(const struct profile *profile, enum cost cost)
{
	return cost <= COST_TIME ? &profile->calls : &profile->stacks;
}
