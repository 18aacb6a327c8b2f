/* The native functions being traced: their place in the catalog, and whether they still are. */
#pragma once

#include "record/call_hits.h"

struct traced;

/* budget may be NULL. */
struct traced *traced_create(struct recording *recording, struct call_hits *hits,
			     struct budget *budget);
void traced_destroy(struct traced *traced);

/* The plan's catalog function, given its row and remarks; or 0 if it is no longer to be traced. */
uint32_t traced_add(struct traced *traced, const struct function_plan *plan);
void traced_change(struct traced *traced, uint32_t function, enum probes_change change);
/* Whether it has, or once had, probes. */
bool traced_was_planned(const struct traced *traced, uint32_t function);
/* Whether the budget leaves it alone. */
bool traced_is_exempt(const struct traced *traced, uint32_t function);
uint32_t traced_count(const struct traced *traced);

/* Tells a new window of the functions whose tracing has ended. */
void traced_begin_window(struct traced *traced);
