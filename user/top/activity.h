/* What each function did in the last second, beside the profile of the run so far. */
#pragma once

#include "profile/collector.h"
#include "profile/keyed.h"

#define HISTORY_SECONDS 10

enum rate {
	RATE_SELF_CPU, /* the first three are in ns a second */
	RATE_CPU,
	RATE_TIME,
	RATE_CALLS,
	RATES,
};

struct function_activity {
	double rates[RATES];
	uint64_t totals[RATES];
	float history[HISTORY_SECONDS]; /* how busy it was, oldest first */
	uint64_t p50, p99;		/* of the last second in which calls ended */
	bool timed;
	bool traced; /* its probes are in */
	bool switched; /* they came or went during the run */
	struct histogram recent;
};

struct activity {
	struct collector *collector;
	struct profile *profile; /* as of the last update */
	struct keyed functions;	 /* function -> struct function_activity */
	double cpu_rate;
	uint64_t updated;
};

struct activity *activity_create(const struct catalog *catalog, bool raw);
void activity_destroy(struct activity *activity);

void activity_consume(struct activity *activity, const struct event *events, size_t count);
/* Takes a new profile, and the rates since the last. */
void activity_update(struct activity *activity, uint64_t now);
/* Holds until the next call. */
struct function_activity *activity_of(struct activity *activity, uint32_t function);
