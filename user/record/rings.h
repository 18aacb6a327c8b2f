/*
 * The ring buffers. A thread of their own empties them on a timer, so nothing is lost while the
 * recorder reads debug information or attaches probes.
 */
#pragma once

#include "base/error.h"
#include "records.h"

#include <stdint.h>

/* Records of all rings, merged by time. */
struct record_batch {
	uint64_t until; /* every record that was in a ring by then is in this or an earlier batch */
	size_t size;
	uint64_t words[]; /* for each record: its size in bytes, then the record */
};

struct rings;

struct rings *rings_create(GError **error);
void rings_destroy(struct rings *rings);

int rings_map_fd(const struct rings *rings);
uint32_t rings_count(const struct rings *rings);
size_t rings_size(const struct rings *rings);

/* Readable while batches wait. */
int rings_ready_fd(const struct rings *rings);
/* Puts all that has been recorded so far into a batch. */
void rings_flush(struct rings *rings);
/* The oldest batch, for the caller to g_free(), or NULL. */
struct record_batch *rings_take(struct rings *rings);

/* The record at *position, which starts at 0 and moves on, or NULL at the end. */
static inline const struct record *batch_next(const struct record_batch *batch, size_t *position,
					      size_t *size)
{
	if (*position * sizeof(uint64_t) >= batch->size)
		return NULL;
	const uint64_t *at = &batch->words[*position];
	*size = *at;
	*position += 1 + (*size + sizeof *at - 1) / sizeof *at;
	return (const struct record *)(at + 1);
}
