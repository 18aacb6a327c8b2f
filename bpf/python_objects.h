/* Reads a CPython process's thread states, frames and code objects. A failed read gives 0. */
#pragma once

#include "common.h"
#include "cpython.h"

#define PYTHON_THREAD_SLOTS 4096
#define PYTHON_MAX_THREADS 16384
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C 3 /* and above: the shim under each call of the eval loop */
#define PYTHON_TAG_BITS 3ULL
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

static __always_inline __u64 python_read(__u64 address, __u32 size)
{
	__u64 value = 0;
	bpf_probe_read_user(&value, size, (void *)address);
	return value;
}

#define python_word(address) python_read(address, 8)
#define python_int(address) ((__s32)python_read(address, 4))
#define python_byte(address) ((__u8)python_read(address, 1))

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

/* pthread_self() is the thread pointer on x86-64, and lies just below it on arm64. */
static __always_inline bool python_thread_is_mine(const struct python_runtime *runtime,
						  __u64 thread)
{
	return TASK_THREAD_POINTER(bpf_get_current_task_btf()) -
		       python_word(thread + runtime->at.thread_id) <
	       4096;
}

static __always_inline __u64 python_thread_frame(const struct python_runtime *runtime, __u64 thread)
{
	__u64 frame = python_word(thread + runtime->at.thread_frame);
	return runtime->at.cframe_frame ? python_word(frame + runtime->at.cframe_frame - 1) : frame;
}

struct python_search {
	const struct python_runtime *runtime;
	__u64 interpreter, thread;
	__u64 found;
};

/* A thread has a state in each interpreter that it has entered. The newest that runs code wins. */
static long python_search_step(__u32 index, struct python_search *search)
{
	const struct python_runtime *runtime = search->runtime;
	if (!search->thread) {
		if (!search->interpreter)
			return 1;
		search->thread = python_word(search->interpreter + runtime->at.interpreter_threads);
		search->interpreter =
			python_word(search->interpreter + runtime->at.interpreter_next);
		return 0;
	}
	if (python_thread_is_mine(runtime, search->thread)) {
		search->found = search->thread;
		if (python_thread_frame(runtime, search->thread))
			return 1;
	}
	search->thread = python_word(search->thread + runtime->at.thread_next);
	return 0;
}

__noinline __u64 python_search_thread(const struct python_runtime *runtime, __u64 interpreter)
{
	if (!runtime)
		return 0;
	struct python_search search = { .runtime = runtime, .interpreter = interpreter };
	bpf_loop(PYTHON_MAX_THREADS, python_search_step, &search, 0);
	return search.found;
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
	__u64 thread = *guess;
	if (thread && python_thread_is_mine(runtime, thread) &&
	    python_word(thread + runtime->at.thread_interpreter) == interpreter) {
		/* A state that has been freed had no frame left. */
		__u64 frame = python_thread_frame(runtime, thread);
		if (frame)
			return frame;
	}
	thread = python_search_thread(runtime, interpreter);
	if (!thread)
		return 0;
	*guess = thread;
	return python_thread_frame(runtime, thread);
}

static __always_inline __u8 python_frame_owner(const struct python_runtime *runtime, __u64 frame)
{
	return runtime->at.frame_owner ? python_byte(frame + runtime->at.frame_owner) : 0;
}

static __always_inline __u64 python_frame_code(const struct python_runtime *runtime, __u64 frame)
{
	return python_word(frame + runtime->at.frame_code) & ~PYTHON_TAG_BITS;
}

static __always_inline __s32 python_frame_instruction(const struct python_runtime *runtime,
						      __u64 frame, __u64 code)
{
	const struct python_offsets *at = &runtime->at;
	if (!at->code_instructions)
		return python_int(frame + at->frame_instruction);
	__u64 first = code + at->code_instructions;
	/* Without a GIL, each thread but the first runs a copy of the bytecode. */
	__u64 copy = at->frame_code_copy ? python_int(frame + at->frame_code_copy) : 0;
	if (copy)
		first = python_word(python_word(code + at->code_copies) + 8 + copy * 8);
	return (__s64)(python_word(frame + at->frame_instruction) - first) >> 1;
}
