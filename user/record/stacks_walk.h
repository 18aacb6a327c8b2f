/* Finishes in user space a walk that BPF handed over. */
#pragma once

#include "record/stacks_tables.h"

/* A thread's registers, and its stack from .start up. The bytes serve the walk and nothing else. */
struct stack_copy {
	struct unwind_state state;
	uint64_t time, start;
	GByteArray *bytes; /* NULL if the thread is blocked: its stack is then read in place */
};

/* Appends the addresses of the state's frame and its callers. True if they are the whole stack. */
bool stack_copy_walk(const struct stack_copy *copy, struct stack_tables *tables,
		     const struct image *image, GArray *addresses);
