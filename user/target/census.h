/* The target's processes and threads, kept in step with the kernel's news and with /proc. */
#pragma once

#include "target/notices.h"
#include "target/sideband.h"

struct census *census_create(struct sideband *sideband, struct notices *notices);
void census_destroy(struct census *census);

/* From now on, any process that there is news of belongs to the target. */
void census_take_strangers(struct census *census);
/* Reads a process from /proc, unless it is known. NULL if it has gone, or is btprof. */
struct process *census_adopt(struct census *census, uint32_t pid, uint64_t since);
/* Applies the kernel's news, if it is not yet complete up to that time. */
void census_catch_up(struct census *census, uint64_t time);
/* Ends the process if /proc shows that it has gone. */
void census_check_alive(struct census *census, struct process *process);
/* Reads all of a process again, after news was lost. */
void census_rescan(struct census *census, struct process *process);
/* Reads what a process maps. Unlike the news, that shows what it has unmapped. */
void census_scan_code(struct census *census, struct process *process);
/* The process runs on, but is no longer part of the target. */
void census_dismiss(struct census *census, struct process *process);
void census_forget(struct census *census, uint64_t time);

struct process *census_live(const struct census *census, uint32_t pid);
struct process *census_at(const struct census *census, uint32_t pid, uint64_t time);
/* The live processes, oldest first. The caller's array. */
GPtrArray *census_processes(const struct census *census);
size_t census_count(const struct census *census);
const char *census_thread_name(struct census *census, uint32_t pid, uint32_t tid);
