/*
 * Tells when each of the target's threads leaves a CPU, is woken and runs again. User space pairs
 * these, since memory must not be allocated under the scheduler's locks.
 */
#define STACK_PER_CPU
#include "cgroup.h"
#include "scheduler.h"
#include "stack.h"
#include "waits.h"

const volatile bool watch_all;

/* From before the blocked threads are listed until the run is live, so that no switch is missed. */
bool starting;
__u64 watched_pids[PID_LIMIT / 64];

/* The iterator's own: a context switch can interrupt it. */
static struct walk listed;

static __always_inline struct shared_state *watching_state(void)
{
	__u32 zero = 0;
	struct shared_state *state = bpf_map_lookup_elem(&shared_state, &zero);
	return state && (state->live || starting) ? state : NULL;
}

static __always_inline __u64 *watched_word(__u64 ids)
{
	return &watched_pids[(ids >> 32) % PID_LIMIT / 64];
}

static __always_inline __u64 watched_bit(__u64 ids)
{
	return 1ULL << (ids >> 32) % 64;
}

/* The task's ids, or 0 if it is none of the target's. */
static __always_inline __u64 watched_ids(struct shared_state *state, struct task_struct *task)
{
	if (task->flags & (PF_KTHREAD | PF_EXITING))
		return 0;
	__u64 ids = task_ids(state, task);
	/* Each of btprof's own switches would make a record that wakes it again. */
	if (ids >> 32 == state->own_pid)
		return 0;
	return watch_all || *watched_word(ids) & watched_bit(ids) ? ids : 0;
}

static __always_inline __s64 system_call(struct task_struct *task)
{
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
#if UNWIND_X86_64
	return user->orig_ax;
#else
	return BPF_CORE_READ((struct pt_regs___scheduler *)user, syscallno);
#endif
}

static __always_inline __u64 blocking_facts(struct task_struct *task)
{
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
	__u64 first, second;
	bpf_probe_read_kernel(&first, sizeof first, &PT_REGS_PARM1(user));
	bpf_probe_read_kernel(&second, sizeof second, &PT_REGS_PARM2(user));
	return FACT_BLOCKED | (task->__state & TASK_STOPPED ? FACT_STOPPED : 0) |
	       (task->__state & TASK_TRACED ? FACT_TRACED : 0) |
	       (first ? 0 : FACT_FIRST_ARGUMENT_ZERO) | (second ? 0 : FACT_SECOND_ARGUMENT_ZERO);
}

static __always_inline void emit_step(struct shared_state *state, struct task_struct *task,
				      enum wait_step step)
{
	__u64 ids = watched_ids(state, task);
	struct record *record =
		ids ? record_reserve(state, ids, RECORD_WAIT, sizeof *record) : NULL;
	if (!record)
		return;
	record->flags = step;
	record->site = switch_count(task);
	record_submit(record);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	struct shared_state *state = watching_state();
	if (!state)
		return 0;
	emit_step(state, next, WAIT_RUNNING);
	if (has_cgroup && current_in_cgroup()) {
		__u64 member = task_ids(state, previous);
		if (!(*watched_word(member) & watched_bit(member)))
			__sync_fetch_and_or(watched_word(member), watched_bit(member));
	}
	__u64 ids = watched_ids(state, previous);
	bool blocked = !preempted && previous->__state;
	if (ids)
		stack_emit(ctx, state, ids, RECORD_WAIT, switch_count(previous),
			   system_call(previous), blocked ? blocking_facts(previous) : 0,
			   blocked ? STACK_IN_KERNEL : STACK_PREEMPTED);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct shared_state *state = watching_state();
	if (state)
		emit_step(state, task, WAIT_WOKEN);
	return 0;
}

/* A child is watched if its parent is, whatever the last owner of its pid was. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	struct shared_state *state = watching_state();
	if (!state || parent->tgid == child->tgid)
		return 0;
	__u64 ids = task_ids(state, child);
	if (watched_ids(state, parent))
		__sync_fetch_and_or(watched_word(ids), watched_bit(ids));
	else
		__sync_fetch_and_and(watched_word(ids), ~watched_bit(ids));
	return 0;
}

SEC("iter/task")
int list_blocked(struct bpf_iter__task *context)
{
	struct shared_state *state = watching_state();
	struct task_struct *task = context->task;
	if (!state || !task || !task->__state || !has_user_stack(task))
		return 0;
	__u64 ids = watched_ids(state, task);
	if (!ids)
		return 0;
	struct stack_record *record = &listed.record;
	record_fill(&record->header, state, ids, RECORD_WAIT);
	record->header.site = switch_count(task);
	record->extra[EXTRA_SYSTEM_CALL] = system_call(task);
	record->extra[EXTRA_FACTS] = blocking_facts(task);
	record->status = walk_begin(&listed, task, STACK_IN_KERNEL) ? WALK_HANDED_OVER : WALK_CUT;
	long bytes = bpf_get_task_stack(task, listed.frames, MAX_KERNEL_FRAMES * 8, 0);
	record->kernel_frames = bytes > 0 ? (__u64)bytes / 8 : 0;
	__u64 thread_pointer = TASK_THREAD_POINTER(task);
	bpf_seq_write(context->meta->seq, &thread_pointer, sizeof thread_pointer);
	bpf_seq_write(context->meta->seq, &listed.state, sizeof listed.state);
	bpf_seq_write(context->meta->seq, record, sizeof *record + MAX_KERNEL_FRAMES * 8);
	return 0;
}
