/* What follows from a function's direct calls inside its own module. Results are cached. */
#pragma once

#include "plan/routine.h"

#define LONGJMP_FUNCTIONS "longjmp _longjmp siglongjmp __longjmp_chk"
#define BACKTRACE_FUNCTIONS                                                                        \
	"backtrace _Unwind_Backtrace unw_backtrace backtrace_full backtrace_simple "               \
	"_ULx86_64_step _ULaarch64_step"

/* It is known to throw nothing, be no cancellation point, and call nothing of its caller's. */
bool import_is_harmless(const struct import *import);
/* Whether all that it can run is known, and none of it can throw, block or touch other frames. */
bool routine_is_closed(struct routine *routine);

enum reach {
	REACH_ITSELF = 1, /* it is recursive */
	REACH_FRAME_WALK = 2,
	REACH_LONGJMP = 4,
};

/* A mask of enum reach. Reads every function that the routine can reach. */
uint8_t routine_reach(struct routine *routine);
