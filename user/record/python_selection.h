/* Which Python functions are traced. They become known one by one, as each is first called. */
#pragma once

#include "record/python_process.h"

struct python_selection;

struct python_selection *python_selection_create(struct recording *recording);
void python_selection_destroy(struct python_selection *selection);

/* The roles of all Python patterns together. */
uint32_t python_selection_roles(const struct python_selection *selection);
/* Gives a wanted function its row and remarks. */
bool python_selection_wants(struct python_selection *selection, struct python_process *process,
			    struct python_code *code);

/* Overrules the patterns for one function, or for all that are traced. */
void python_selection_change(struct python_selection *selection, uint32_t function,
			     enum probes_change change);
void python_selection_drop_all(struct python_selection *selection, enum probes_change change);
/* No function is traced, and no pattern could match another. */
bool python_selection_is_empty(const struct python_selection *selection);
void python_selection_begin_window(struct python_selection *selection);

/* Tells of each pattern that matched nothing. Fails if none matched. */
bool python_selection_report(struct python_selection *selection, GError **error);
