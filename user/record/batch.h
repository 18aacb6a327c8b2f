/*
 * Records that have been copied out of the rings, read in order of time.
 *
 * A record is stamped before it is put in a ring. So a ring need not be in order of time, yet
 * merging the rings keeps each thread's records in order, whichever rings they went to.
 */
#pragma once

#include "call_records.h"

#include <glib.h>
#include <stdint.h>

/* Records of one ring, in its order. A zeroed run is empty. */
struct record_run {
	uint8_t *bytes;
	size_t start, end, capacity;
};

/* Room for size more bytes. */
void *run_extend(struct record_run *run, size_t size);
/* For a kernel ring's run, where a word before each record gives its size. */
void run_append(struct record_run *run, const void *record, size_t size);

struct record_batch {
	uint64_t until; /* every record that was in a ring by then is in this or an earlier batch */
	size_t size;	/* the memory that it holds */
	size_t unread;	/* how many runs have records left */
	struct next_record {
		uint64_t time;
		size_t run;
	} * heap;
	size_t kernel_rings, run_count;
	struct record_run runs[];
};

/*
 * runs has one for each kernel ring, then one of call records for each CPU. Takes from each what
 * comes before its first record of until or later. Those stay behind, since another ring may yet
 * receive ones that precede them.
 */
struct record_batch *batch_cut(struct record_run *runs, size_t kernel_rings, size_t cpu_rings,
			       uint64_t until);
void batch_destroy(struct record_batch *batch);

typedef struct record_batch RecordBatch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordBatch, batch_destroy)

/*
 * The next record, or NULL at the end. A call record comes with those that follow it on its thread
 * and are earlier than horizon, as one array of *size bytes.
 */
const struct record *batch_next(struct record_batch *batch, uint64_t horizon, size_t *size);
