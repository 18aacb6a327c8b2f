/* Registers, in the layout that is part of the kernel's ABI. */
#pragma once

#define __TARGET_ARCH_x86

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};

struct thread_struct {
	unsigned long fsbase;
} KERNEL_TYPE;

#define REGS_GOROUTINE(regs) ((regs)->r14)
#define TASK_THREAD_POINTER(task) ((task)->thread.fsbase)
