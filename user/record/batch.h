/*
 * Records that have been copied out of the rings, read in order of time.
 *
 * A record is stamped before it is put in a ring. So a ring need not be in order of time, yet
 * merging the rings keeps each thread's records in order, whichever rings they went to.
 */
#pragma once

#include "records.h"

#include <glib.h>
#include <stdint.h>

/* Records of one ring, in its order. A zeroed run is empty. */
struct record_run {
	uint8_t *bytes;
	size_t start, end, capacity;
	size_t record_size; /* or 0: then each record follows a word that gives its size */
};

/* Room for size more bytes. */
void *run_extend(struct record_run *run, size_t size);
/* For a run whose records vary in size. */
void run_append(struct record_run *run, const void *record, size_t size);

struct record_batch {
	uint64_t until; /* every record that was in a ring by then is in this or an earlier batch */
	size_t size;	/* the memory that it holds */
	size_t count;	/* of the runs that have records left */
	struct next_record {
		uint64_t time;
		struct record_run *run;
	} * heap;
	size_t run_count;
	struct record_run runs[];
};

/*
 * Takes from each run what comes before its first record of until or later. Those stay behind:
 * another ring may yet receive ones that precede them. Of equal times, the earlier run's is first.
 */
struct record_batch *batch_cut(struct record_run *runs, size_t count, uint64_t until);
void batch_destroy(struct record_batch *batch);

typedef struct record_batch RecordBatch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordBatch, batch_destroy)

/* The next record, or NULL at the end. */
const struct record *batch_next(struct record_batch *batch, size_t *size);
