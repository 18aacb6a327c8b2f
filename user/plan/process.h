/* The modules of one process, and what they mean together for the probes on any of them. */
#pragma once

#include "plan/routine.h"

/* What a module's code can do to the stack. */
struct traits {
	bool is_runtime; /* module_is_runtime() */
	bool switches_stacks, switches_by_longjmp;
	bool uses_signal_stack;
	bool unwinds;	/* it throws or catches exceptions */
	bool cleans_up; /* it has handlers that run when a thread is cancelled */
	bool cancels;
	bool cancels_anywhere;
	bool loads_libraries;
	bool prints_backtraces;
	bool reads_return_addresses;
	bool is_opaque;		  /* static and stripped: nothing shows what it holds */
	bool throws_from_handler; /* such an exception can cross any frame */
};

const struct traits *module_traits(struct module *module);
/* The C library, the unwinder and the like, which act only when other code asks them to. */
bool module_is_runtime(const struct module *module);
/* Appends the addresses of the functions that load sp as no compiler would. */
void module_find_stack_loaders(struct module *module, GArray *functions);

struct process {
	const struct process_view *view;
	struct module **modules; /* one for each of the view's objects */
	bool traits_known;
	struct traits traits; /* of all modules together */
	bool runs_go;
};

const struct traits *process_traits(struct process *process);

/* How many functions that follow from one by tail calls are looked at. */
#define MOST_TAIL_CALLEES 256

/*
 * Appends the routines to which a call can lead: one, or those that an IFUNC chooses among.
 * False if they cannot be known.
 */
bool process_resolve(struct process *process, struct module *caller, const struct call *call,
		     GPtrArray *routines);
/*
 * Appends the implementation that the process uses for an IFUNC; until it has chosen, all that it
 * can choose. Returns whether it has chosen. name may be NULL.
 */
bool process_resolve_ifunc(struct process *process, struct module *module, uint64_t resolver,
			   const char *name, GPtrArray *routines);

/* Why a uretprobe on this function could harm the process or lose returns; NULL if it cannot. */
const char *uretprobe_hazard(struct process *process, struct routine *routine, bool never_unwound);
/* Why nothing returns from this function in the usual way, or NULL. */
const char *missing_return_address(const struct routine *routine);

/* Appends the SITE_UNWOUND, SITE_SUSPEND and SITE_RESUME of the process; some may repeat. */
void find_stack_sites(struct process *process, GArray *sites);
