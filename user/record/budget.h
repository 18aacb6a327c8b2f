/* Decides which functions cost the target more than --budget allows. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct budget;

/* limit is the slowdown allowed, as a fraction. */
struct budget *budget_create(double limit, uint32_t cpus);
void budget_destroy(struct budget *budget);

/* Whether the function's probes count against the budget and may be taken out. */
void budget_cover(struct budget *budget, uint32_t function, bool covered);
void budget_charge(struct budget *budget, uint32_t function, uint32_t tid, uint32_t cost);

/*
 * Judges the charges since the last review, which was elapsed ns ago. Returns the functions
 * (uint32_t) whose probes must go, hottest first.
 */
GArray *budget_review(struct budget *budget, uint64_t elapsed);
