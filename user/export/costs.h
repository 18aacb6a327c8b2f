/* The kinds of cost as exports name them, and which of them a profile has. */
#pragma once

#include "base/text.h"
#include "profile/columns.h"

struct cost_kind {
	enum cost cost;
	enum unit unit;
	const char *name;  /* for --cost and pprof */
	const char *event; /* for callgrind */
	const char *title; /* says so if the cost is an estimate */
	bool drawn;	   /* has a flame graph without being asked for */
};

struct cost_list {
	const struct cost_kind *kinds[COSTS];
	size_t count;
};

const struct cost_kind *cost_kind(enum cost cost);
/* In any letter case. A usage error lists the names. */
const struct cost_kind *cost_kind_named(const char *name, GError **error);

/*
 * What a view of one cost shows: the one named, which may be NULL; or else traced time, bytes
 * allocated, waiting time or sampled CPU time, whichever the profile has first.
 */
const struct cost_kind *cost_main(const struct profile *profile, const char *name);
/* The main cost, then the others that are not zero. Calls are not among them. */
struct cost_list cost_list(const struct profile *profile, const char *main_name);

/* Every cost that such a run records, zero or not, with the main one of such runs last. */
struct cost_list costs_recorded(const struct run *run, const char *main_name);
/* The cost that a column is a figure of. Calls count as their time. */
enum cost cost_of_column(enum column column);
/* Fails, naming the option that records it, if such a run has no such cost. name may be NULL. */
bool cost_check(const char *name, const struct run *run, GError **error);
struct quantity cost_text(const struct cost_kind *kind, double value);
