/* Thread names, read when first asked for and kept until a thread's last record is read. */
#pragma once

#include <stdint.h>

struct thread_names *thread_names_create(void);
void thread_names_destroy(struct thread_names *names);

/* NULL if unknown. Valid until the next call that names this thread, or forgets it. */
const char *thread_names_get(struct thread_names *names, uint32_t pid, uint32_t tid);
void thread_names_set(struct thread_names *names, uint32_t tid, const char *name);
void thread_names_ended(struct thread_names *names, uint32_t tid, uint64_t time);
void thread_names_forget(struct thread_names *names, uint64_t time);
