/* One column of several runs, side by side, with functions matched across rebuilds. */
#pragma once

#include "profile/columns.h"

struct compared_cell {
	bool measured;
	bool partial; /* a sum over only the time until the budget took the probes out */
	uint64_t value;
	/* Against the first run. */
	bool compared;
	bool within_noise;
	double change; /* a fraction; infinite from 0 */
};

struct compared_row {
	char *name; /* with its file or object after it, if others share it */
	const char *object;
	uint64_t largest;
	struct compared_cell cells[]; /* one a run */
};

/* The rows that any run measured, as struct compared_row, the largest first. */
GPtrArray *compare_profiles(const struct profile *const *profiles, size_t count,
			    enum column column);
