/* How many samples fell on each track over time, in a fixed number of bins that widen as needed. */
#pragma once

#include "capture/event.h"

#include <glib.h>

#define ACTIVITY_BINS 256

struct activity {
	uint64_t begin;
	unsigned bin_bits; /* a bin lasts 2^bin_bits ns */
	GPtrArray *tracks; /* by id: NULL, or ACTIVITY_BINS uint32_t counts */
};

struct activity *activity_create(void);
void activity_destroy(struct activity *activity);
void activity_consume(struct activity *activity, const struct event *events, size_t count);
