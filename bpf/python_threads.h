/* Finds the current thread's interpreter and its innermost frame. */
#pragma once

#include "common.h"

#define PYTHON_READER __noinline
#define python_copy(runtime, bytes, size, address)                                                 \
	(!bpf_probe_read_user(bytes, size, (void *)(address)))
#define python_loop(limit, step, context) bpf_loop(limit, step, context, 0)
#include "python_readers.h"

#define PYTHON_THREAD_SLOTS 4096
#define PYTHON_MAX_STACK_CHUNKS 16
#define PF_FORKNOEXEC 0x40

struct task_struct___python {
	struct task_struct *real_parent;
} KERNEL_TYPE;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PYTHON_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct python_runtime);
} shared_python_processes SEC(".maps");

/* The thread state last found, by thread id. A guess that is checked at each use. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PYTHON_THREAD_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} shared_python_threads SEC(".maps");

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
	pid = task_ids(state, ((struct task_struct___python *)leader)->real_parent) >> 32;
	return bpf_map_lookup_elem(&shared_python_processes, &pid);
}

/* Where a thread is. */
struct python_place {
	__u64 frame; /* its innermost, or 0 */
	__u32 fiber; /* differs between greenlets, from 3.11 */
};

/* Each greenlet keeps its frames in a list of chunks of its own, whose first lasts as it does. */
static __always_inline __u32 python_thread_fiber(const struct python_runtime *runtime, __u64 thread)
{
	__u64 chunk = runtime->at.thread_chunk ? python_word(thread + runtime->at.thread_chunk) : 0;
	__u64 first = 0;
#pragma nounroll
	for (int i = 0; chunk && i < PYTHON_MAX_STACK_CHUNKS; i++) {
		first = chunk;
		chunk = python_word(chunk);
	}
	return first >> PYTHON_FIBER_SHIFT;
}

/*
 * The thread's state is found by its id, because CPython's own pointers to the current state are
 * cleared while a thread waits for the GIL or for I/O.
 */
__noinline int python_current_place(const struct python_runtime *runtime, __u32 tid,
				    struct python_place *place)
{
	__u32 slot = tid % PYTHON_THREAD_SLOTS;
	__u64 *guess = bpf_map_lookup_elem(&shared_python_threads, &slot);
	if (!runtime || !guess || !place)
		return 0;
	__u64 thread = *guess, pointer = TASK_THREAD_POINTER(bpf_get_current_task_btf());
	bool likely = thread && python_thread_is(runtime, thread, pointer) &&
		      python_word(thread + runtime->at.thread_interpreter) ==
			      python_word(runtime->address + runtime->at.runtime_interpreters);
	/* A state that has been freed had no frame left. */
	place->frame = likely ? python_thread_frame(runtime, thread) : 0;
	if (!place->frame) {
		*guess = thread = python_search_thread(runtime, pointer);
		place->frame = thread ? python_thread_frame(runtime, thread) : 0;
	}
	place->fiber = thread ? python_thread_fiber(runtime, thread) : 0;
	return 0;
}
