/* A profile as a call graph, for viewers that know a function by its name and need one root. */
#pragma once

#include "export/names.h"
#include "profile/profile.h"

#define ROOT_NAME "[all]"

/*
 * Distinct names by function id; the root's is at 0, and ids outside the profile have NULL. A name
 * that several functions share gets their object or source position after it, in brackets.
 */
GPtrArray *graph_names(const struct profile *profile);
#define graph_name(names, function) ((const char *)g_ptr_array_index(names, function))

/*
 * One cost, callees included, by function id. Unlike the profile, it gives a function that was not
 * traced the time of the traced calls below it. The caller's array.
 */
uint64_t *graph_totals(const struct profile *profile, enum cost cost);

/* One struct edge for each caller and callee, without call sites, in the profile's order. */
GArray *graph_edges(const struct profile *profile);
/* The same, for any edges in which those of one pair stand together. */
GArray *edges_join_sites(const struct edge *sorted, size_t count);
void edge_add(struct edge *sum, const struct edge *edge);
