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

struct live_function {
	double rates[RATES];
	uint64_t totals[RATES];
	float history[HISTORY_SECONDS]; /* how busy it was, oldest first */
	uint64_t p50, p99;		/* of the last second in which calls ended */
	bool timed;
	bool traced;   /* its probes are in */
	bool switched; /* they came or went during the run */
	struct histogram recent;
};

struct live {
	struct collector *collector;
	struct profile *profile; /* as of the last update */
	struct keyed functions;	 /* function -> struct live_function */
	double cpu_rate;
	uint64_t updated;
};

struct live *live_create(const struct catalog *catalog, bool raw);
void live_destroy(struct live *live);

void live_consume(struct live *live, const struct event *events, size_t count);
/* Takes a new profile, and the rates since the last. */
void live_update(struct live *live, uint64_t now);
/* Holds until the next call. */
struct live_function *live_function(struct live *live, uint32_t function);
