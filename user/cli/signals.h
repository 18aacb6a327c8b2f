/* The signals that end a run, and how they reach a started command. */
#pragma once

#include "cli/record_options.h"

/* Blocks the signals that end a run, and SIGWINCH, and gives a descriptor for signals_read(). */
int signals_open(void);
/*
 * Takes the pending signals, and passes to the target's command those that it did not get from
 * the terminal too. Returns whether any of them ends a run. resized may be NULL.
 */
bool signals_read(int signals, struct target *target, bool *resized);
/* Waits for a started command to end, passing signals on. Returns its status; without one, 0. */
int wait_for_command(const struct record_settings *settings, struct target *target, int signals);
