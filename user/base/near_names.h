/* The few names that are most like one that was not found. */
#pragma once

#include <glib.h>

#define MOST_NEAR_NAMES 5

/* A zeroed one is empty. */
struct near_names {
	struct suggestion {
		unsigned distance;
		char *name;
	} best[MOST_NEAR_NAMES];
};

/* 0 if name is not like wanted at all; otherwise the less, the nearer. */
unsigned name_distance(const char *wanted, const char *name);
/* Keeps a copy of name if it is among the nearest. A distance of 0 is ignored. */
void near_names_add(struct near_names *near, unsigned distance, const char *name);
/* Appends "; did you mean a, b?", or else the text given, and empties near. */
void near_names_finish(struct near_names *near, GString *message, const char *otherwise);
