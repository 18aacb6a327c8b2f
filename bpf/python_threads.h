/* Finds the current thread's interpreter and its innermost frame. */
#pragma once

#include "common.h"

#define PYTHON_READER __noinline
#define python_copy(runtime, bytes, size, address)                                                 \
	(!bpf_probe_read_user(bytes, size, (void *)(address)))
#define python_loop(limit, step, context) bpf_loop(limit, step, context, 0)
#include "python_readers.h"

#define PYTHON_THREAD_SLOTS 4096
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

/*
 * The current thread's innermost frame. The state is found by its thread's id, because CPython's
 * own pointers to the current state are cleared while a thread waits for the GIL or for I/O.
 */
__noinline __u64 python_current_frame(const struct python_runtime *runtime, __u32 tid)
{
	__u32 slot = tid % PYTHON_THREAD_SLOTS;
	__u64 *guess = bpf_map_lookup_elem(&shared_python_threads, &slot);
	if (!runtime || !guess)
		return 0;
	__u64 interpreter = python_word(runtime->address + runtime->at.runtime_interpreters);
	__u64 thread = *guess, pointer = TASK_THREAD_POINTER(bpf_get_current_task_btf());
	if (thread && python_thread_is(runtime, thread, pointer) &&
	    python_word(thread + runtime->at.thread_interpreter) == interpreter) {
		/* A state that has been freed had no frame left. */
		__u64 frame = python_thread_frame(runtime, thread);
		if (frame)
			return frame;
	}
	thread = python_search_thread(runtime, pointer);
	if (!thread)
		return 0;
	*guess = thread;
	return python_thread_frame(runtime, thread);
}
