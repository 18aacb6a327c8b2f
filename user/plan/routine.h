/* What is kept of a function once its body has been read. None of it depends on the process. */
#pragma once

#include "plan/body.h"
#include "plan/plan.h"

enum routine_flag {
	ROUTINE_UNDECODABLE = 1,
	ROUTINE_INCOMPLETE = 2,	   /* some exits may be unknown or cannot be probed */
	ROUTINE_CALLS_UNKNOWN = 4, /* through a pointer */
	ROUTINE_ESCAPES = 8,	   /* jumps through a pointer */
	ROUTINE_TAIL_CALLS = 16,
	ROUTINE_RETURNS = 32,
	ROUTINE_USES_RETURN_ADDRESS = 64,
	ROUTINE_WALKS_FRAMES = 128, /* reads its caller's frame */
	ROUTINE_LOADS_STACK = 256,
	ROUTINE_CALLS_SYSTEM = 512,
	ROUTINE_LOOPS_TO_ENTRY = 1024,
	ROUTINE_EXITS_STEPPED = 2048,
	ROUTINE_LOADS_FOREIGN_STACK = 4096,
};

struct call {
	uint64_t address;	     /* the callee's, unless it is imported */
	const struct import *import; /* or NULL */
	bool is_tail;
	bool is_final;	  /* nothing follows it but the end of the process or a longjmp */
	struct site jump; /* where it is made; .binary is NULL if that cannot be probed */
};

struct routine {
	struct module *module;
	uint64_t address;
	uint32_t flags;
	uint64_t first_join; /* the first address after the entry that is also jumped to */
	/* Go's check for stack space: once it has been passed, the call is not begun again. */
	struct site stack_check;
	GArray *sites; /* its own SITE_EXIT, SITE_ESCAPE and SITE_LOOP */
	GArray *calls;

	/* For call_graph.c. */
	uint32_t order, low_order;
	uint8_t reach, closure;
};

/* Cached in the module. NULL if there is no function at address. */
struct routine *routine_at(struct module *module, uint64_t address);

/* Appends the routine at address, if there is one and it is not there yet. */
void add_routine(GPtrArray *routines, struct module *module, uint64_t address);
/* The same for the function whose address the step takes, if it does. */
void add_routine_named_by(const struct body *body, const struct step *step, GPtrArray *routines);

/* The callee's name, or NULL. */
const char *call_name(const struct routine *caller, const struct call *call);

/* A site on the step, which counts always. False if the step cannot be probed. */
bool site_on(const struct body *body, const struct step *step, enum site_kind kind,
	     struct site *site);
/* A site that counts when the step jumps. False if there can be none. */
bool site_on_jump(const struct body *body, const struct step *step, enum site_kind kind,
		  struct site *site);

/* Appends the sites of its returns and its jumps through a pointer. False if one can have none. */
bool find_exits(const struct body *body, GArray *sites);

/* The most instructions that may run before the entry probe. */
#define LONGEST_RUN 40

struct entry_rules {
	bool at_top;	    /* the return address must be where a uretprobe looks for it */
	bool at_exit;	    /* it must be an exit too, so that straight code is stepped only once */
	bool before_faults; /* nothing before it may touch memory other than the stack */
	uint32_t untouched; /* a mask of registers that must not have been written */
};

/* The cheapest site that runs once a call. False if none can be probed. */
bool find_entry(const struct routine *routine, struct entry_rules rules, struct site *site);

/* How a step sets sp, other than as a compiler manages its own frame. */
enum stack_load {
	STACK_LOAD_NONE,
	STACK_LOAD_OUTWARD, /* by a computed distance from its own frame, as the unwinder does */
	STACK_LOAD_FOREIGN, /* from elsewhere: a longjmp or a switch of stacks */
};

enum stack_load step_stack_load(struct body *body, const struct step *step);
bool step_stores_stack_pointer(const struct body *body, const struct step *step);
/* A mask of ROUTINE_USES_RETURN_ADDRESS and ROUTINE_WALKS_FRAMES. */
uint32_t step_frame_use(const struct body *body, const struct step *step);
