/* How a body is found: body.c follows direct control flow, dispatch.c what tables may lead to. */
#pragma once

#include "plan/body.h"

/* Surer ways are followed first, so that theirs is the stack state that a step gets. */
enum queue_kind {
	QUEUE_JUMPS,
	QUEUE_RETURNS, /* from calls */
	QUEUE_DOUBTED, /* from calls that seem not to return */
	QUEUE_KINDS,
};

struct walk {
	struct body *body;
	GArray *doubted_calls; /* their addresses */
	struct queue {
		GArray *arrivals;
		size_t taken;
	} queues[QUEUE_KINDS];
	bool must_restart;
	bool guessing; /* stack states are guesses, which yield to what is known */
};

/* Follows control from an address that is reached by no visible jump. */
void walk_from(struct walk *walk, uint64_t address, struct stack_state state);
struct part *body_part_at(const struct body *body, uint64_t address);

/* Sets .import or .callee, if an indirect call or jump goes through the GOT. */
void step_read_slot(const struct body *body, struct step *step);

/* Classifies the indirect jumps, and walks the code to which they can lead. */
void walk_dispatches(struct walk *walk);
