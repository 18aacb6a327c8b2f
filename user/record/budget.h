/* Decides which functions cost the target more than --budget allows. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct budget;

/* The ns that a thread has so far spent waiting for a CPU; 0 if unknown. */
typedef uint64_t cpu_wait_reader(uint32_t tid);

cpu_wait_reader budget_read_cpu_wait;

/* limit is the slowdown allowed, as a fraction. */
struct budget *budget_create(double limit, uint32_t cpus, cpu_wait_reader *read_cpu_wait);
void budget_destroy(struct budget *budget);

/* Whether the function's probes count against the budget and may be taken out. */
void budget_cover(struct budget *budget, uint32_t function, bool covered);
bool budget_covers(const struct budget *budget, uint32_t function);
/* False while budget_charge() would do nothing. */
bool budget_is_in_use(const struct budget *budget);
void budget_charge(struct budget *budget, uint32_t function, uint32_t tid, uint32_t cost);
/* Whether any review so far has found a cost for the function; for 0, for any function. */
bool budget_has_charged(const struct budget *budget, uint32_t function);

/*
 * Judges the charges since the last review, which was elapsed ns ago. Returns the functions
 * (uint32_t) whose probes must go, hottest first.
 */
GArray *budget_review(struct budget *budget, uint64_t elapsed);
