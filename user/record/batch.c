#include "record/batch.h"

#include <stdbool.h>
#include <string.h>

#define WORD sizeof(uint64_t)

void *run_extend(struct record_run *run, size_t size)
{
	if (run->end + size > run->capacity) {
		run->capacity = MAX(run->end + size, 2 * run->end);
		run->bytes = g_realloc(run->bytes, run->capacity);
	}
	run->end += size;
	return run->bytes + run->end - size;
}

static size_t stored_size(size_t record_size)
{
	return WORD + (record_size + WORD - 1) / WORD * WORD;
}

void run_append(struct record_run *run, const void *record, size_t size)
{
	uint64_t *words = run_extend(run, stored_size(size));
	words[0] = size;
	memcpy(words + 1, record, size);
}

static const struct record *record_at(const struct record_run *run, size_t at)
{
	return (const struct record *)(run->bytes + at + (run->record_size ? 0 : WORD));
}

static size_t size_at(const struct record_run *run, size_t at)
{
	return run->record_size ? run->record_size : *(const uint64_t *)(run->bytes + at);
}

static size_t after(const struct record_run *run, size_t at)
{
	return at + (run->record_size ? run->record_size : stored_size(size_at(run, at)));
}

/* The part that is cut off keeps the memory, since it is nearly always the larger. */
static struct record_run cut_run(struct record_run *run, uint64_t until)
{
	struct record_run early = *run;
	for (early.end = 0; early.end < run->end && record_at(run, early.end)->time < until;)
		early.end = after(run, early.end);
	if (!early.end)
		return (struct record_run){ 0 };
	size_t left = run->end - early.end;
	*run = (struct record_run){ g_memdup2(run->bytes + early.end, left), 0, left, left,
				    run->record_size };
	return early;
}

static bool precedes(struct next_record one, struct next_record other)
{
	return one.time < other.time || (one.time == other.time && one.run < other.run);
}

static inline void sift_down(struct record_batch *batch, size_t at, struct next_record moved)
{
	struct next_record *heap = batch->heap;
	for (size_t child; (child = 2 * at + 1) < batch->count; at = child) {
		child += child + 1 < batch->count && precedes(heap[child + 1], heap[child]);
		if (precedes(moved, heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

struct record_batch *batch_cut(struct record_run *runs, size_t count, uint64_t until)
{
	size_t size = sizeof(struct record_batch) + count * sizeof *runs;
	struct record_batch *batch = g_malloc(size);
	*batch = (struct record_batch){ until, size, .heap = g_new(struct next_record, count) };
	for (size_t i = 0; i < count; i++) {
		struct record_run *run = &batch->runs[batch->run_count];
		*run = cut_run(&runs[i], until);
		if (!run->end)
			continue;
		batch->heap[batch->run_count++] =
			(struct next_record){ record_at(run, 0)->time, run };
		batch->size += run->capacity;
	}
	batch->count = batch->run_count;
	for (size_t i = batch->count / 2; i-- > 0;)
		sift_down(batch, i, batch->heap[i]);
	return batch;
}

void batch_destroy(struct record_batch *batch)
{
	for (size_t i = 0; i < batch->run_count; i++)
		g_free(batch->runs[i].bytes);
	g_free(batch->heap);
	g_free(batch);
}

const struct record *batch_next(struct record_batch *batch, size_t *size)
{
	if (!batch->count)
		return NULL;
	struct record_run *run = batch->heap[0].run;
	const struct record *record = record_at(run, run->start);
	*size = size_at(run, run->start);
	run->start = after(run, run->start);
	sift_down(batch, 0,
		  run->start < run->end
			  ? (struct next_record){ record_at(run, run->start)->time, run }
			  : batch->heap[--batch->count]);
	return record;
}
