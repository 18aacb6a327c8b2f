/*
 * What every program family uses: thread ids, the rings and the count of what did not fit.
 *
 * A uprobe program can be preempted. It must not use per-CPU scratch memory.
 *
 * Test a kernel pointer before following it. The verifier allows a load through NULL, but on arm64
 * that takes a page fault, which can sleep, and under the scheduler's lock stops the machine.
 */
#pragma once

#include "records.h"

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

/* The kernel lends the helpers that read memory only to programs under a compatible licence. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct shared_state);
} shared_state SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_RINGS);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_RINGBUF);
			__uint(max_entries, 1 << 16);
		});
} shared_rings SEC(".maps");

/* NULL unless the run is live. */
static __always_inline struct shared_state *live_state(void)
{
	__u32 zero = 0;
	struct shared_state *state = bpf_map_lookup_elem(&shared_state, &zero);
	return state && state->live ? state : NULL;
}

static __always_inline __u32 pid_number(struct shared_state *state, struct pid *pid)
{
	__u32 level = state->pid_level;
	if (!pid || pid->level < level)
		return 0;
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
			    (level * bpf_core_type_size(struct upid) & 0xfff);
	return BPF_CORE_READ(upid, ns, ns.inum) == state->pid_namespace ? BPF_CORE_READ(upid, nr)
									: 0;
}

/* pid << 32 | tid, as btprof's PID namespace numbers them; 0 for a task outside it. */
static __always_inline __u64 task_ids(struct shared_state *state, struct task_struct *task)
{
	if (!state->pid_level)
		return (__u64)task->tgid << 32 | (__u32)task->pid;
	return (__u64)pid_number(state, task->group_leader->thread_pid) << 32 |
	       pid_number(state, task->thread_pid);
}

/*
 * Opens a uprobe program: the current thread's ids, or 0 if the probe is for another process. The
 * kernel's own filter lets through a vfork child, and on some paths any process.
 */
static __always_inline __u64 probe_begin(struct shared_state *state, void *context, __u64 *payload)
{
	/*
	 * Newer kernels move a large frame to a per-CPU stack, which a preempting thread
	 * overwrites, unless the program holds a tail call. This one is never reached.
	 */
	asm volatile("r0 = 0; if r0 == 0 goto +1; call 12" ::: "r0", "r1", "r2", "r3", "r4", "r5");
	__u64 cookie = bpf_get_attach_cookie(context);
	__u64 ids = task_ids(state, bpf_get_current_task_btf());
	__u64 ticket = cookie % TICKETS;
	*payload = cookie >> COOKIE_PAYLOAD_SHIFT;
	return (ticket ? state->tickets[ticket] == ids >> 32 : state->own_pid != ids >> 32) ? ids
											    : 0;
}

static __always_inline __u32 switch_count(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* 0 until the task's process has hit a uprobe. */
static __always_inline __u64 uretprobe_trampoline(struct task_struct *task)
{
	struct xol_area *area = task->mm->uprobes_state.xol_area;
	return area ? area->vaddr : 0;
}

static __always_inline void *ring_of(struct shared_state *state, __u64 ids)
{
	__u32 index = (__u32)ids & state->ring_mask;
	return bpf_map_lookup_elem(&shared_rings, &index);
}

/* Call it before the record takes its place in a ring: merging the rings relies on that. */
static __always_inline void record_fill(struct record *record, struct shared_state *state,
					__u64 ids, enum record_kind kind)
{
	record->time = bpf_ktime_get_ns();
	record->pid = ids >> 32;
	record->tid = ids;
	record->kind = kind;
	record->flags = 0;
	record->gaps = state->gaps[ids % GAP_SLOTS] & ~GAP_UNSEEN;
	record->site = 0;
}

/* The reader will see this record's count of gaps, so the next loss must change it. */
static __always_inline void note_gaps_sent(struct shared_state *state, const struct record *record)
{
	__u16 *gaps = &state->gaps[record->tid % GAP_SLOTS];
	if (*gaps == (record->gaps | GAP_UNSEEN))
		*gaps = record->gaps;
}

static __always_inline void count_lost(struct shared_state *state, enum record_kind kind)
{
	if (kind < RECORD_KINDS)
		__sync_fetch_and_add(&state->lost[kind], 1);
}

/* For a lost entry or exit: tells the pairing which of the thread's open calls are in doubt. */
static __always_inline void mark_gap(struct shared_state *state, __u64 ids, __u64 frame)
{
	__u64 slot = ids % GAP_SLOTS;
	if (state->highest_lost_frame[slot] < frame)
		state->highest_lost_frame[slot] = frame;
	/* Never back to a value that the reader may have seen last, however many are lost. */
	if (!(state->gaps[slot] & GAP_UNSEEN))
		state->gaps[slot] = (state->gaps[slot] + 2) | GAP_UNSEEN;
}

extern void bpf_preempt_disable(void) __weak __ksym;
extern void bpf_preempt_enable(void) __weak __ksym;

/*
 * A thread that is preempted between reserving and submitting blocks its whole ring until it runs
 * again, which on a crowded machine is long enough to overflow it. These bracket that stretch,
 * where the kernel allows. No global function may be called between them.
 */
static __always_inline void uninterrupted_begin(void)
{
	if (bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_preempt_disable))
		bpf_preempt_disable();
}

static __always_inline void uninterrupted_end(void)
{
	if (bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_preempt_disable))
		bpf_preempt_enable();
}

/* A record of constant size with its header filled, or NULL after counting the loss. */
static __always_inline void *record_reserve(struct shared_state *state, __u64 ids,
					    enum record_kind kind, __u64 size)
{
	struct record header;
	record_fill(&header, state, ids, kind);
	void *ring = ring_of(state, ids);
	struct record *record = ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;
	if (!record) {
		count_lost(state, kind);
		return NULL;
	}
	*record = header;
	note_gaps_sent(state, &header);
	return record;
}

/* The reader comes by on a timer: waking it would cost more than the record does. */
static __always_inline void record_submit(void *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* Copies out a record of any size, whose header record_fill() has filled. */
static __always_inline bool record_output(struct shared_state *state, struct record *record,
					  __u64 size)
{
	void *ring = ring_of(state, record->tid);
	if (!ring)
		return false;
	bool filling = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > state->wakeup_bytes;
	uninterrupted_begin();
	long failed = bpf_ringbuf_output(ring, record, size,
					 filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	uninterrupted_end();
	if (failed)
		count_lost(state, record->kind);
	else
		note_gaps_sent(state, record);
	return !failed;
}
