/*
 * The ring buffers. A thread of their own empties them on a timer, so nothing is lost while the
 * recorder reads debug information or attaches probes.
 */
#pragma once

#include "record/cpu_rings.h"

struct rings;

struct rings *rings_create(GError **error);
void rings_destroy(struct rings *rings);

/*
 * Begins to empty them, unless it already has. That maps them, so it keeps btprof's peak memory
 * down to do it once the programs are loaded.
 */
bool rings_start(struct rings *rings, GError **error);
/* Empties these too from now on, and closes them in the end. */
void rings_adopt(struct rings *rings, struct cpu_rings cpu_rings);

int rings_map_fd(const struct rings *rings);
uint32_t rings_count(const struct rings *rings);
size_t rings_size(const struct rings *rings);

/* Readable while batches wait. */
int rings_ready_fd(const struct rings *rings);
/* Puts all that has been recorded so far into a batch. */
void rings_flush(struct rings *rings);
/* The oldest batch, for the caller to destroy, or NULL. */
struct record_batch *rings_take(struct rings *rings);
