/* The records of bpf/waits.bpf.c. In each, header.site counts the thread's context switches. */
#pragma once

#include "stack_records.h"

/* The flags of a RECORD_WAIT. All but the first are bare headers. */
enum wait_step {
	WAIT_LEFT, /* a struct stack_record: the thread left its CPU */
	WAIT_WOKEN,
	WAIT_RUNNING,
};

/* The extras of a WAIT_LEFT. */
enum {
	EXTRA_SYSTEM_CALL, /* its number, or -1 */
	EXTRA_FACTS,	   /* enum wait_fact */
};

enum wait_fact {
	FACT_BLOCKED = 1,
	FACT_STOPPED = 2, /* by a signal */
	FACT_TRACED = 4,  /* stopped by its tracer */
	FACT_FIRST_ARGUMENT_ZERO = 8,
	FACT_SECOND_ARGUMENT_ZERO = 16,
};

/* What the iterator writes of each thread that is already blocked. */
struct blocked_thread {
	__u64 thread_pointer;
	struct unwind_state state;
	struct stack_record record;
	__u64 kernel_frames[MAX_KERNEL_FRAMES];
};

#define PID_LIMIT (1 << 22)
