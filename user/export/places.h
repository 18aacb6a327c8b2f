/* The places in the program's own code at which it waited and allocated. */
#pragma once

#include "profile/profile.h"

static inline const struct function *stack_function(const struct catalog *catalog, uint32_t stack)
{
	return catalog_function(catalog, catalog_frame(catalog, stack)->function);
}

/* Whether code in that file of the function is the C, C++ or Rust library's. */
bool is_standard_library(const struct function *function, const char *file);
/* The stack from its innermost frame outside the kernel; all of it, if it has no such frame. */
uint32_t without_kernel_frames(const struct catalog *catalog, uint32_t stack);

/* These give arrays of struct stack_profile. Stacks that differ only in the kernel are one. */
GArray *waiting_places(const struct profile *profile);
/* Each stack's innermost frame is a source line, with all that libraries allocated for it. */
GArray *allocating_places(const struct profile *profile);
/* Puts the largest first. Returns how many have some of cost. */
uint32_t places_rank(GArray *places, enum cost cost);
