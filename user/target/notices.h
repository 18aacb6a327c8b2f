/* What the listener has yet to hear, in order. Nothing but notices_tell_next() calls it. */
#pragma once

#include "target/image.h"

struct notices *notices_create(void);
void notices_destroy(struct notices *notices);

/* Changes to one process are told together, and not while it is .awaited. */
void notices_changed(struct notices *notices, struct process *process);
void notices_ended(struct notices *notices, struct process *process);
void notices_thread_ended(struct notices *notices, uint32_t pid, uint32_t tid, uint64_t time);
void notices_thread_renamed(struct notices *notices, uint32_t pid, uint32_t tid, const char *name);
/* Each text is told once. */
void notices_note(struct notices *notices, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* How many there are to tell, counting the loaders that have finished meanwhile. */
size_t notices_count(struct notices *notices);
void notices_tell_next(struct notices *notices, const struct target_listener *listener);
/* In how many ns there may be something to tell, or 0 if nothing is foreseen. */
long notices_due_in(const struct notices *notices);
