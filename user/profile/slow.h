/* Picks out the calls that reach a threshold, each with a profile of its own. */
#pragma once

#include "profile/collector.h"

struct slow_call {
	struct call call;
	uint32_t stack;		  /* its callers, as in the ENTER event */
	char *arguments, *result; /* EVENT_VALUES texts, or NULL */
	/* Of this call alone; NULL for one that lay very deep among other long calls. */
	struct profile *profile;
	struct collector *collector;
	char *path; /* where its profile was written, or NULL; freed with the call */
};

struct slow_options {
	uint64_t threshold;
	uint32_t limit; /* how many calls are kept */
	bool raw;
	/* If set, it is told of each kept call at once, and the first are kept, not the slowest. */
	void (*found)(void *self, struct slow_call *call);
	void *self;
};

struct slow_calls {
	struct slow_options options;
	uint64_t count;	  /* kept or not */
	uint64_t longest; /* the same */
	GSequence *kept;  /* struct slow_call, slowest first */
	struct slow_tracks *tracks;
};

struct slow_calls *slow_calls_create(const struct catalog *catalog, struct collector *whole,
				     struct slow_options options);
void slow_calls_destroy(struct slow_calls *slow);

/* Stands in for collector_consume() on whole, whose observer must call slow_calls_observe(). */
void slow_calls_consume(struct slow_calls *slow, const struct event *events, size_t count);
void slow_calls_observe(struct slow_calls *slow, const struct call *call, const char *arguments,
			const char *result);

/* The kept calls in order of their start. The array does not own them. */
GPtrArray *slow_calls_in_order(const struct slow_calls *slow);
