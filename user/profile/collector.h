/* Adds up an event stream. Its memory follows the number of call paths, not of events. */
#pragma once

#include "profile/profile.h"

/* Told of each call inside --within as it ends, so children come before their parents. */
struct call_observer {
	/* arguments and result are EVENT_VALUES texts, or NULL. Nothing outlives the call. */
	void (*call_ended)(void *self, const struct call *call, const char *arguments,
			   const char *result);
	void *self;
};

struct collector;

struct collector_options {
	bool raw;      /* leave probe cost in */
	bool timeline; /* fill the profile's timeline */
	bool ignore_within;
	bool sees_no_frees; /* allocations are counted, but their blocks are not followed */
	/*
	 * Makes this a collector of part of that one's stream, such as one thread or one call. It
	 * is fed after the whole, and has rows only for the functions that it sees.
	 */
	const struct collector *whole;
	struct call_observer observer; /* may be zeroed */
};

struct collector *collector_create(const struct catalog *catalog, struct collector_options options);
void collector_destroy(struct collector *collector);
typedef struct collector Collector;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collector, collector_destroy)

void collector_consume(struct collector *collector, const struct event *events, size_t count);
struct event_sink collector_sink(struct collector *collector);

/* Whether --within is in force, and whether it names the function, as of the last batch. */
bool collector_has_within(const struct collector *collector);
bool collector_is_within(const struct collector *collector, uint32_t function);

/*
 * The figures so far; calls that are still open count as unfinished. The profile borrows its
 * histograms from the collector, which must outlive it.
 */
struct profile *collector_profile(const struct collector *collector);
