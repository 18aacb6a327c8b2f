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

struct python_walk {
	const struct python_runtime *runtime;
	__u64 ids, frame;
	__u32 fiber;
	__u32 kind; /* RECORD_KINDS if not even the first chunk was written */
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
				   struct python_frame *read)
{
	if (!runtime || !read)
		return 0;
	if (python_frame_classify(runtime, frame, read))
		python_read_frame(runtime, ids, frame, read);
	return python_word(frame + runtime->at.frame_previous);
}

static long python_emit_chunk(__u32 index, struct python_walk *walk)
{
	struct shared_state *state = live_state();
	struct python_chunk *chunk =
		state ? record_reserve(state, walk->ids, RECORD_PYTHON_STACK, sizeof *chunk) : NULL;
	if (!chunk) {
		walk->kind = index ? walk->kind : RECORD_KINDS;
		return 1;
	}
	__u64 count = 0, frame = walk->frame;
#pragma nounroll
	while (count < PYTHON_CHUNK_FRAMES && frame)
		frame = python_walk_frame(walk->runtime, walk->ids, frame, &chunk->frames[count++]);
	chunk->count = count;
	chunk->fiber = walk->fiber;
	chunk->header.site = walk->kind;
	chunk->header.flags = (index ? 0 : PYTHON_CHUNK_FIRST) | (frame ? 0 : PYTHON_CHUNK_LAST);
	record_submit(chunk);
	walk->frame = frame;
	return !frame;
}

/* kind is that of the record which will hold the native stack. False if nothing was written. */
__noinline bool python_stack_emit(__u64 ids, __u32 kind)
{
	struct shared_state *state = live_state();
	const struct python_runtime *runtime = state ? python_current_runtime(state, ids) : NULL;
	if (!runtime)
		return false;
	struct python_walk walk = { runtime, ids, .kind = kind };
	__u32 fiber = 0;
	walk.frame = python_locate(runtime, ids, &fiber);
	walk.fiber = fiber;
	if (!walk.frame)
		return false;
	bpf_loop(PYTHON_MAX_DEPTH / PYTHON_CHUNK_FRAMES, python_emit_chunk, &walk, 0);
	return walk.kind == kind;
}
