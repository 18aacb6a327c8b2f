/* The reading side of include/cpu_ring.h. */
#pragma once

#include "base/error.h"
#include "record/batch.h"

/* A CPU that is numbered higher uses the kernel's ring buffers. */
#define MOST_CPU_RINGS 512

struct cpu_rings {
	struct cpu_ring *rings;
	uint32_t count;
};

struct programs;

bool cpu_rings_open(struct cpu_rings *rings, struct programs *programs, GError **error);
void cpu_rings_close(struct cpu_rings *rings);

/* Moves all that the CPU's ring holds to the end of run. */
void cpu_rings_empty(const struct cpu_rings *rings, uint32_t cpu, struct record_run *run);
