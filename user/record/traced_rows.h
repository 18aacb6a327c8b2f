/* What the views are told of a traced function, native or Python. */
#pragma once

#include "record/source.h"

/* roles is a mask of enum pattern_role. alias and note may be NULL. */
void traced_row_add(struct catalog *catalog, uint32_t function, uint32_t roles, const char *alias,
		    const char *note);

/* Its probes have come or gone, or had gone before this window began. */
void traced_row_announce(struct recording *recording, uint32_t function, enum probes_change change);
