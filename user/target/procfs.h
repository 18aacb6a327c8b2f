/* What /proc says of a task. Any task may vanish between two calls. */
#pragma once

#include "base/owner.h"

#include <stdint.h>

struct task_stat {
	char name[16];
	uint32_t parent;
	uint64_t started; /* CLOCK_MONOTONIC, rounded down to a clock tick; 0 if long ago */
	bool exiting, kernel_thread;
};

struct task_status {
	uint32_t pid, inner_pid, tracer;
	struct owner owner;
	bool seccomp;
	uint64_t blocked, ignored, caught; /* bit N - 1 stands for signal N */
};

/* An executable mapping, as the kernel describes it. */
struct region {
	uint64_t start, end, offset;
	uint64_t device, inode;
	char *path;
};

struct proc_path {
	char text[80];
};

struct proc_path proc_path(uint32_t tid, const char *name);
/* The whole of /proc/TID/NAME, or NULL. size may be NULL. */
char *proc_read(uint32_t tid, const char *name, size_t *size);
bool proc_stat(uint32_t pid, uint32_t tid, struct task_stat *stat);
bool proc_status(uint32_t tid, struct task_status *status);
uint64_t proc_auxiliary_value(uint32_t tid, uint64_t type);
uint64_t proc_resident_bytes(uint32_t tid);
/* Arrays of uint32_t. */
GArray *proc_processes(void);
GArray *proc_threads(uint32_t pid);
/* A thread of pid that is not exiting, the main one if possible; or 0. */
uint32_t proc_live_thread(uint32_t pid);
/* Of struct region, by address; NULL, with errno, if they cannot be read. */
GArray *proc_regions(uint32_t tid);
/* False while btprof is out of file descriptors, when every task looks as if it had gone. */
bool proc_is_readable(void);
/* Whether /proc numbers processes as btprof's own PID namespace does. */
bool proc_is_ours(void);
