/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include "binary/binary.h"

/*
 * NULL unless the file is in the process's root, belongs to its user or to root, and was written
 * after not_before (ns since 1970): an older one was left by another process with that pid.
 */
struct perf_map *perf_map_open(struct file_access access, uint32_t inner_pid, int64_t not_before);
void perf_map_close(struct perf_map *map);

/* Reads the lines that have been added. A later one replaces the code that it overlaps. */
void perf_map_update(struct perf_map *map);

struct jit_code {
	struct code_range range;
	uint32_t tag; /* the caller's own; 0 at first */
	char name[];
};

/* NULL if no line covers address. Holds until the next update. */
struct jit_code *perf_map_at(const struct perf_map *map, uint64_t address);
