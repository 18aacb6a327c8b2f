/* What the stack walker reads of a task. */
#pragma once

#include "vmlinux.h"

#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000
#define USER32_CS 0x23
#define PSR_MODE32_BIT 0x10
#define XOL_AREA_SIZE 4096
/* On x86-64 the uretprobe trampoline saves three registers and makes a system call. */
#define TRAMPOLINE_AFTER_SYSCALL 13
#define TRAMPOLINE_PUSHES 24

#ifdef BTPROF_ARCH_x86_64
#define REGS_PC(regs) ((regs)->ip)
#else
#define REGS_PC(regs) ((regs)->pc)
#endif

enum {
	BPF_RB_RING_SIZE = 1,
};
