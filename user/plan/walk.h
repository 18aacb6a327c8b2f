/* How a body is found: body.c follows direct control flow, dispatch.c what tables may lead to. */
#pragma once

#include "plan/body.h"

struct walk {
	struct body *body;
	GArray *pending;
	GArray *dead_ends; /* the addresses of calls that have turned out not to return */
	bool must_restart;
	bool guessing; /* stack states are guesses, which yield to what is known */
};

/* Follows control from an address that is reached by no visible jump. */
void walk_from(struct walk *walk, uint64_t address, struct stack_state state);
struct part *body_part_at(const struct body *body, uint64_t address);

/* Classifies the indirect jumps, and walks the code to which they can lead. */
void walk_dispatches(struct walk *walk);
