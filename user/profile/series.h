/* What is kept of a run's course in time, in bounded memory. Zeroed, each is empty. */
#pragma once

#include "profile/profile.h"

struct timeline {
	struct call *calls;
	uint32_t count;
	uint64_t floor; /* add no call whose end - start is under this */
};

void timeline_add(struct timeline *timeline, const struct call *call);
void timeline_copy_to(const struct timeline *timeline, struct profile *profile);

struct resident_series {
	struct resident_point *points;
	uint32_t count;
	uint32_t halvings; /* a point stands for 2^halvings readings */
	uint64_t readings, peak;
	double sum;
};

void resident_add(struct resident_series *series, struct resident_point reading);
void resident_copy_to(const struct resident_series *series, struct profile *profile);
