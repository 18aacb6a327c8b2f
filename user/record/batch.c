#include "record/batch.h"

#include <stdbool.h>
#include <string.h>

#define WORD sizeof(uint64_t)
/* Few enough to be still in the nearest cache when they are paired. */
#define MOST_FOLLOWERS 128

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

static const struct record *record_at(const struct record_run *run, size_t at, bool sized)
{
	return (const struct record *)(run->bytes + at + (sized ? WORD : 0));
}

static size_t size_at(const struct record_run *run, size_t at)
{
	return *(const uint64_t *)(run->bytes + at);
}

/* The part that is cut off keeps the memory, since it is nearly always the larger. */
static struct record_run cut_run(struct record_run *run, uint64_t until, bool sized)
{
	size_t end = 0;
	while (end < run->end && record_at(run, end, sized)->time < until)
		end += sized ? stored_size(size_at(run, end)) : sizeof(struct call_record);
	if (!end)
		return (struct record_run){ 0 };
	struct record_run early = { run->bytes, 0, end, run->capacity };
	size_t left = run->end - end;
	*run = (struct record_run){ g_memdup2(run->bytes + end, left), 0, left, left };
	return early;
}

static uint64_t next_time(const struct record_batch *batch, size_t index)
{
	const struct record_run *run = &batch->runs[index];
	return run->start < run->end ? record_at(run, run->start, index < batch->kernel_rings)->time
				     : UINT64_MAX;
}

/* On a coarse clock, what a hit records ahead of its call record must still come first. */
static bool precedes(struct next_record one, struct next_record other)
{
	return one.time < other.time || (one.time == other.time && one.run < other.run);
}

static void sift_down(struct record_batch *batch, size_t at, struct next_record moved)
{
	struct next_record *heap = batch->heap;
	for (size_t child; (child = 2 * at + 1) < batch->unread; at = child) {
		child += child + 1 < batch->unread && precedes(heap[child + 1], heap[child]);
		if (precedes(moved, heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

struct record_batch *batch_cut(struct record_run *runs, size_t kernel_rings, size_t cpu_rings,
			       uint64_t until)
{
	size_t count = kernel_rings + cpu_rings;
	size_t size = sizeof(struct record_batch) + count * sizeof *runs;
	struct record_batch *batch = g_malloc(size);
	*batch = (struct record_batch){ until, size, .heap = g_new(struct next_record, count),
					kernel_rings, count };
	for (size_t i = 0; i < count; i++) {
		batch->runs[i] = cut_run(&runs[i], until, i < kernel_rings);
		batch->size += batch->runs[i].capacity;
		if (batch->runs[i].end)
			batch->heap[batch->unread++] =
				(struct next_record){ next_time(batch, i), i };
	}
	for (size_t i = batch->unread / 2; i-- > 0;)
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

/* A thread's other records, such as samples, are in one kernel ring. A goroutine's are in any. */
static uint64_t next_time_elsewhere(const struct record_batch *batch,
				    const struct call_record *call)
{
	uint64_t time = next_time(batch, call->header.tid & (batch->kernel_rings - 1));
	for (size_t ring = 0; call->goroutine && ring < batch->kernel_rings; ring++)
		time = MIN(time, next_time(batch, ring));
	return time;
}

static size_t size_with_followers(const struct record_batch *batch, const struct record_run *run,
				  uint64_t horizon)
{
	const struct call_record *first = (const void *)(run->bytes + run->start);
	const struct call_record *next = first + 1, *end = (const void *)(run->bytes + run->end);
	horizon = MIN(horizon, next_time_elsewhere(batch, first));
	end = first + MIN(end - first, MOST_FOLLOWERS);
	while (next < end && next->header.site & CALL_FOLLOWS && next->header.time < horizon)
		next++;
	return (next - first) * sizeof *first;
}

const struct record *batch_next(struct record_batch *batch, uint64_t horizon, size_t *size)
{
	if (!batch->unread)
		return NULL;
	size_t index = batch->heap[0].run;
	struct record_run *run = &batch->runs[index];
	bool sized = index < batch->kernel_rings;
	const struct record *record = record_at(run, run->start, sized);
	*size = sized ? size_at(run, run->start) : size_with_followers(batch, run, horizon);
	run->start += sized ? stored_size(*size) : *size;
	sift_down(batch, 0,
		  run->start < run->end ? (struct next_record){ next_time(batch, index), index }
					: batch->heap[--batch->unread]);
	return record;
}
