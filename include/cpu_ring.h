/*
 * A ring of call records for one CPU. It has one writer at a time, so a record costs no lock and no
 * helper call. What finds it full or in use goes to the kernel's ring buffers instead.
 */
#pragma once

#include "call_records.h"

#define CPU_RING_SLOTS (1U << 14)
/* In head, while a record is being written. A preempted writer can leave it set for long. */
#define CPU_RING_IN_USE (1ULL << 63)

struct cpu_ring {
	__u64 head;   /* records written */
	__u64 writer; /* of the latest record: a mix of thread, context switches and goroutine */
	__u64 tail __attribute__((aligned(64))); /* records read */
	struct call_record slots[CPU_RING_SLOTS] __attribute__((aligned(64)));
};
