/* Closes links in the background, since each close waits for programs that may still run. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct closers;

struct closers *closers_create(void);
/* Waits until every link is closed. */
void closers_destroy(struct closers *closers);

/*
 * Closes that run together share the kernel's wait of tens of milliseconds, but newer kernels
 * spare one that runs alone. So this one first gives those before it up to patience ns to end.
 */
void closers_add(struct closers *closers, int link, uint64_t patience);
/* Waits until no more than left_open links are still open. */
void closers_wait(struct closers *closers, size_t left_open);
