/* Registers, in the layout that is part of the kernel's ABI. */
#pragma once

#define __TARGET_ARCH_arm64

struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} KERNEL_TYPE uw;
} KERNEL_TYPE;

#define REGS_GOROUTINE(context) ((context)->regs[28])
#define TASK_THREAD_POINTER(task) ((task)->thread.uw.tp_value)
