/* Straight code: instructions that each run exactly once when the first of them does. */
#pragma once

#include "plan/body.h"

struct straight {
	struct decoder *decoder;
	struct code rest;
	struct instruction instruction; /* the present one */
	/* Since the start and before the present instruction: */
	struct stack_state stack;
	uint32_t written;
	unsigned count;
};

struct straight straight_begin(struct decoder *decoder, struct code code);
/*
 * Moves to the next instruction, at first to the one at the start. False after a branch, a call or
 * anything slow, and after so many instructions that their time would matter. It cannot know of
 * jumps into the code from elsewhere.
 */
bool straight_next(struct straight *straight);
/* Moves on to the first instruction that the kernel emulates. False if there is none. */
bool straight_find_emulated(struct straight *straight);
