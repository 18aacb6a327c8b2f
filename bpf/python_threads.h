/* Finds the current thread's interpreter and its innermost frame. */
#pragma once

#include "common.h"

#define PYTHON_READER __noinline
#define python_copy(runtime, bytes, size, address)                                                 \
	(!bpf_probe_read_user(bytes, size, (void *)(address)))
#define python_loop(limit, step, context) bpf_loop(limit, step, context, 0)
#include "python_readers.h"

#define PYTHON_MAX_STACK_CHUNKS 16
#define PF_FORKNOEXEC 0x40

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PYTHON_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct python_runtime);
} shared_python_processes SEC(".maps");

/* What was last found of a thread: a guess that is checked at each use. */
struct python_thread {
	__u64 state, interpreter;
	__u64 chunk;
	__u32 fiber;
};

/* A forked child runs its parent's interpreter before btprof has heard of it. */
static __always_inline struct python_runtime *python_current_runtime(struct shared_state *state,
								     __u64 ids)
{
	__u32 pid = ids >> 32;
	struct python_runtime *runtime = bpf_map_lookup_elem(&shared_python_processes, &pid);
	if (runtime)
		return runtime;
	struct task_struct *leader = bpf_get_current_task_btf()->group_leader;
	if (!(leader->flags & PF_FORKNOEXEC))
		return NULL;
	pid = task_ids(state, leader->real_parent) >> 32;
	return bpf_map_lookup_elem(&shared_python_processes, &pid);
}

/* Each greenlet keeps its frames in a list of chunks of its own, whose first lasts as it does. */
static __always_inline __u32 python_first_chunk(const struct python_runtime *runtime, __u64 chunk)
{
	__u64 first = 0;
#pragma nounroll
	for (int i = 0; chunk && i < PYTHON_MAX_STACK_CHUNKS; i++) {
		first = chunk;
		chunk = python_word(chunk);
	}
	return first >> PYTHON_FIBER_SHIFT;
}

/* Tells greenlets apart, from 3.11. */
__noinline __u32 python_current_fiber(const struct python_runtime *runtime,
				      struct python_thread *thread)
{
	if (!runtime || !thread || !runtime->at.thread_chunk)
		return 0;
	__u64 chunk = python_word(thread->state + runtime->at.thread_chunk);
	if (chunk != thread->chunk) {
		thread->chunk = chunk;
		thread->fiber = python_first_chunk(runtime, chunk);
	}
	return thread->fiber;
}

/*
 * The current thread's innermost frame, or 0. Its state is found by its id, because CPython's own
 * pointers to the current state are cleared while a thread waits for the GIL or for I/O.
 */
__noinline __u64 python_current_frame(const struct python_runtime *runtime,
				      struct python_thread *thread)
{
	if (!runtime || !thread)
		return 0;
	__u64 pointer = TASK_THREAD_POINTER(bpf_get_current_task_btf());
	__u64 newest = python_word(runtime->address + runtime->at.runtime_interpreters);
	if (thread->interpreter == newest && python_thread_is(runtime, thread->state, pointer)) {
		/* A state that has been freed had no frame left. */
		__u64 frame = python_thread_frame(runtime, thread->state);
		if (frame)
			return frame;
	}
	__u64 state = thread->state = python_search_thread(runtime, pointer);
	thread->interpreter = python_word(state + runtime->at.thread_interpreter);
	return state ? python_thread_frame(runtime, state) : 0;
}
