/* Writes the current thread's Python frames, which python_splice() merges with its native ones. */
#pragma once

#include "python_codes.h"

#define PYTHON_THREAD_SLOTS 1024

/* By thread id. Threads may share a slot, so each works on a copy. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PYTHON_THREAD_SLOTS);
	__type(key, __u32);
	__type(value, struct python_thread);
} shared_python_threads SEC(".maps");

/* Records are put together outside the ring, where a preempted writer would hold up the others. */
struct python_scratch {
	struct python_piece piece;
	struct python_chunk chunk;
};

struct python_walk {
	const struct python_runtime *runtime;
	struct python_scratch *scratch;
	__u64 ids, frame;
};

/* Returns the current thread's innermost frame. */
__noinline __u64 python_locate(const struct python_runtime *runtime, __u32 tid, __u32 *fiber)
{
	__u32 slot = tid % PYTHON_THREAD_SLOTS;
	struct python_thread *last = bpf_map_lookup_elem(&shared_python_threads, &slot);
	if (!last || !fiber)
		return 0;
	struct python_thread thread = { last->state, last->interpreter };
	__u64 frame = python_current_frame(runtime, &thread);
	*fiber = frame ? python_current_fiber(runtime, &thread) : 0;
	*last = thread;
	return frame;
}

/* Returns the frame's caller. */
__noinline __u64 python_walk_frame(const struct python_runtime *runtime, __u64 ids, __u64 frame,
				   struct python_frame *read, struct python_piece *scratch)
{
	if (!runtime || !read)
		return 0;
	if (python_frame_classify(runtime, frame, read))
		python_read_frame(runtime, ids, frame, read, scratch);
	return python_frame_caller(runtime, frame);
}

static long python_emit_chunk(__u32 index, struct python_walk *walk)
{
	struct shared_state *state = live_state();
	struct python_chunk *chunk = &walk->scratch->chunk;
	__u64 count = 0, frame = walk->frame;
#pragma nounroll
	while (count < PYTHON_CHUNK_FRAMES && frame > PYTHON_FRAME_UNREAD)
		frame = python_walk_frame(walk->runtime, walk->ids, frame, &chunk->frames[count++],
					  &walk->scratch->piece);
	walk->frame = frame;
	chunk->count = count;
	chunk->header.flags |= frame ? 0 : PYTHON_CHUNK_LAST;
	if (!state ||
	    !record_output(state, &chunk->header,
			   offsetof(struct python_chunk, frames) + count * sizeof *chunk->frames))
		return 1;
	chunk->header.flags = 0;
	return frame <= PYTHON_FRAME_UNREAD;
}

/* kind is that of the record which will hold the native stack. False if nothing was written. */
__noinline bool python_stack_write(__u64 ids, __u32 kind, struct python_scratch *scratch)
{
	struct shared_state *state = live_state();
	const struct python_runtime *runtime = state ? python_current_runtime(state, ids) : NULL;
	if (!runtime || !scratch)
		return false;
	struct python_chunk *chunk = &scratch->chunk;
	struct python_walk walk = { runtime, scratch, ids,
				    python_locate(runtime, ids, &chunk->fiber) };
	if (!walk.frame)
		return false;
	record_fill(&chunk->header, state, ids, RECORD_PYTHON_STACK);
	chunk->header.site = kind;
	chunk->header.flags = PYTHON_CHUNK_FIRST;
	bpf_loop(PYTHON_MAX_DEPTH / PYTHON_CHUNK_FRAMES, python_emit_chunk, &walk, 0);
	return !(chunk->header.flags & PYTHON_CHUNK_FIRST);
}
