/* A comparison of runs, as text and as CSV. */
#pragma once

#include "export/output.h"
#include "profile/comparison.h"

struct comparison {
	GPtrArray *labels; /* one a run */
	GPtrArray *rows;   /* struct compared_row */
	enum column column;
	uint32_t top; /* rows of text; 0 for the default */
};

void comparison_write_text(struct output *output, const struct comparison *comparison);
void comparison_write_csv(struct output *output, const struct comparison *comparison);
