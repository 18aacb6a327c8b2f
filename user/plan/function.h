/* The probes of one function in one process. */
#pragma once

#include "plan/match.h"

/* Fills in the method, reason, tail_calls and sites. Returns what the row must say, or NULL. */
const char *plan_probes(struct process *process, struct routine *routine,
			struct function_plan *plan);

/* Appends a SITE_HIT for each way into each of the function's source lines. */
void find_hits(struct module *module, uint64_t address, GArray *sites);
/* The line rows of a part of a function, with no statement of an inlined callee among them. */
GArray *own_statements(struct binary *binary, struct code code,
		       const struct source_function *function);
/* Gives the position in the outermost function; returns whether address is in inlined code. */
bool inlined_at(struct binary *binary, uint64_t address, struct source_frame *outermost);
