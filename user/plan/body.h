/*
 * The instructions that a function can run before it returns or jumps to another function: its
 * own, its .cold part's, and any that it shares with a neighbour. Only these are ever probed.
 */
#pragma once

#include "binary/straight.h"
#include "plan/module.h"

enum step_flag {
	/* Control also comes from where no link shows: a caller, a table, an unwinder. */
	STEP_ENTERED = 1,
	STEP_TAIL_CALL = 2,  /* jumps to the start of another function */
	STEP_ESCAPES = 4,    /* leaves for code that cannot be known */
	STEP_DISPATCHES = 8, /* an indirect jump that stays inside */
};

struct step {
	struct instruction instruction;
	struct stack_state before;
	/* Links are step numbers, from 1; 0 is none. */
	uint32_t previous, next;	    /* by running on */
	uint32_t jumps_to;		    /* by a direct jump */
	uint32_t first_jumper, next_jumper; /* the list of those that jump here */
	uint8_t flags;
	uint64_t callee;	     /* where a call or tail call goes; 0 if that is not fixed */
	const struct import *import; /* the callee, if the loader supplies it */
};

struct part {
	struct extent extent;
	uint32_t *steps; /* for each byte, the step that it belongs to */
};

/* What a function does with sp anywhere. frames.c finds out when it first needs to. */
struct stack_habits {
	bool known;
	bool reserves_at_run_time;
	uint32_t copied_to;	/* a mask of registers */
	struct id_map saved_at; /* by base register and displacement */
};

struct body {
	struct module *module;
	uint64_t entry;
	GArray *steps; /* step 1 is the entry */
	GArray *parts;
	struct stack_habits habits;
	bool undecodable; /* control reaches bytes that are no instruction */
	bool incomplete;  /* an indirect jump may lead to instructions that were not found */
};

/* NULL if no function's extent holds entry, or no instruction is there. */
struct body *body_read(struct module *module, uint64_t entry);
void body_destroy(struct body *body);
typedef struct body Body;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Body, body_destroy)

static inline struct step *body_step(const struct body *body, uint32_t number)
{
	return number ? &g_array_index(body->steps, struct step, number - 1) : NULL;
}

#define FOR_EACH_STEP(each, body)                                                                  \
	for (struct step * (each) = &g_array_index((body)->steps, struct step, 0);                 \
	     (each) < &g_array_index((body)->steps, struct step, (body)->steps->len); (each)++)

/* The number of the step that has a byte at address, or 0. */
uint32_t body_step_covering(const struct body *body, uint64_t address);
/* The closest step in the straight code before this one that writes the register, or NULL. */
const struct step *body_last_writer(const struct body *body, const struct step *step,
				    uint8_t number);
/* The address that the step puts in a register or in memory, or 0. */
uint64_t step_address_taken(const struct body *body, const struct step *step);
bool body_is_compiled_go(const struct body *body);
