/*
 * Entries, exits and returns. Each hit is one timestamped record and the program keeps no state,
 * so nesting has no limit here and a call that never ends is seen all the same.
 */
#include "arguments.h"
#include "call_output.h"
#include "hold.h"
#include "stack.h"

const volatile bool with_stacks;
const volatile bool with_arguments;

/* Entries that did not fit in the ring, by probe. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, __u64);
} lost_entries SEC(".maps");

static __always_inline __u64 frame_of(struct pt_regs *regs, __u64 payload)
{
	__u64 words = payload >> CALL_FRAME_SHIFT;
	if (payload & CALL_IS_RETURN)
		return PT_REGS_SP(regs) - POPPED_BY_RETURN;
	return words == CALL_FRAME_FAR ? ~0ULL : PT_REGS_SP(regs) + words * 8;
}

static __always_inline void read_return_address(struct pt_regs *regs, __u64 payload, __u64 *address)
{
#if defined BTPROF_ARCH_x86_64
	bpf_probe_read_user(address, sizeof *address, (void *)frame_of(regs, payload));
#else
	*address = regs->regs[30] & ((1ULL << 48) - 1); /* without its signature */
#endif
}

static __always_inline void note_loss(struct shared_state *state, struct pt_regs *regs, __u64 ids,
				      __u64 payload)
{
	mark_gap(state, ids, frame_of(regs, payload));
	if (!(payload & CALL_IS_ENTRY))
		return;
	__u32 probe = CALL_PROBE_OF(payload);
	__u64 one = 1;
	if (!bpf_map_update_elem(&lost_entries, &probe, &one, BPF_NOEXIST))
		return;
	__u64 *count = bpf_map_lookup_elem(&lost_entries, &probe);
	if (count)
		__sync_fetch_and_add(count, 1);
}

static __always_inline void describe(struct call_record *record, struct pt_regs *regs,
				     __u64 payload)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u8 flags = SITE_FLAGS(regs);
	record->sp = PT_REGS_SP(regs);
	record->return_address = record->goroutine = 0;
	if (record->sp - task->sas_ss_sp < task->sas_ss_size)
		flags |= CALL_ON_SIGNAL_STACK;
	if (payload & CALL_IS_ENTRY) {
		read_return_address(regs, payload, &record->return_address);
		__u32 pending = task->utask->depth;
		if (pending >= DEEP_URETPROBES)
			flags |= CALL_DEEP;
		if (pending && record->return_address == uretprobe_trampoline(task))
			flags |= CALL_TAIL_CALLED;
	}
	record->header.flags = flags;
	record->header.site = payload & ((1U << CALL_SITE_BITS) - 1);
}

static __always_inline void describe_goroutine(struct call_record *record, struct pt_regs *regs)
{
	/* A g begins with its stack's bounds, low then high. */
	__u64 *g = (void *)REGS_GOROUTINE(regs);
	bpf_probe_read_user(&record->goroutine, sizeof record->goroutine, g + 1);
	record->sp -= record->goroutine;
	record->goroutine = (__u64)g;
}

static __always_inline void emit_call(struct pt_regs *regs, struct shared_state *state, __u64 ids,
				      __u64 payload)
{
	struct call_record record;
	record_fill(&record.header, state, ids, RECORD_CALL);
	describe(&record, regs, payload);
	if (payload & CALL_IN_GO)
		describe_goroutine(&record, regs);
	if (!call_output(state, &record, payload))
		note_loss(state, regs, ids, payload);

	if (record.header.flags & CALL_DEEP && payload & CALL_HOLDS_IF_DEEP)
		hold_thread(ids, HOLD_DEEP);
	else if (payload & CALL_HOLDS)
		hold_thread(ids, HOLD_CODE_CHANGED);
}

SEC("uprobe")
int on_call(struct pt_regs *regs)
{
	struct shared_state *state = live_state();
	__u64 payload, ids = state ? probe_begin(state, regs, &payload) : 0;
	if (ids)
		emit_call(regs, state, ids, payload);
	return 0;
}

/* Loaded in its place for --stacks or --args. The verifier takes several times as long over it. */
SEC("uprobe")
int on_call_in_detail(struct pt_regs *regs)
{
	struct shared_state *state = live_state();
	__u64 payload, ids = state ? probe_begin(state, regs, &payload) : 0;
	if (!ids)
		return 0;

	__u32 probe = CALL_PROBE_OF(payload);
	if (with_stacks && probe && payload & CALL_IS_ENTRY)
		stack_emit(regs, state, ids, RECORD_CALL_STACK, probe, 0, 0, STACK_AT_PROBE);
	if (with_arguments && probe && payload & CALL_IS_ENTRY)
		arguments_emit(regs, state, ids, probe, false);
	if (with_arguments && probe && payload & (CALL_IS_EXIT | CALL_IS_RETURN))
		arguments_emit(regs, state, ids, probe, true);
	emit_call(regs, state, ids, payload);
	return 0;
}
