/* What the listener has yet to hear, in order. Nothing but notices_tell() calls it. */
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

void notices_tell(struct notices *notices, const struct target_listener *listener);
/* Whether a process that cannot be held is about to have its libraries: tell again soon. */
bool notices_expected(const struct notices *notices);
