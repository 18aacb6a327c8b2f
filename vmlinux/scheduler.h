/* What the scheduler's tracepoints and the task iterator offer. */
#pragma once

#include "vmlinux.h"

struct pt_regs___scheduler {
	__s32 syscallno;
} KERNEL_TYPE;

struct bpf_iter_meta {
	struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} KERNEL_TYPE;

#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define PF_EXITING 0x4
