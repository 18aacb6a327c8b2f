/* Follows the stack pointer through instructions, and through a straight run of them. */
#pragma once

#include "binary/decode.h"

#define OFFSET_UNKNOWN INT32_MIN

/* Where two registers point, from the frame: the value that sp had at the first instruction. */
struct stack_state {
	int32_t sp, fp;
};

/* Where base + displacement points, from the frame. */
int32_t stack_operand(struct stack_state state, const struct instruction *instruction);
struct stack_state stack_after(struct stack_state state, const struct instruction *instruction);

/* Straight code: instructions that each run exactly once when the first of them does. */
struct straight {
	/* Since the start, and before the present instruction: */
	struct stack_state stack;
	uint32_t written;
};

#define STRAIGHT_START ((struct straight){ { 0, OFFSET_UNKNOWN } })

/*
 * Moves past an instruction. False if the run ends with it: a branch, a call or anything slow. It
 * cannot know of jumps into the code from elsewhere.
 */
bool straight_pass(struct straight *straight, const struct instruction *instruction);
