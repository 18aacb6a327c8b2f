/* Takes the stack of the running thread at each tick of a cpu-clock perf event. */
#define STACK_PER_CPU
#include "cgroup.h"
#include "stack.h"

const volatile bool beside_probes;

SEC("perf_event")
int take_sample(struct pt_regs *context)
{
	struct shared_state *state = live_state();
	/* Where perf cannot select a cgroup, its events cover the whole machine. */
	if (!state || (has_cgroup && !current_in_cgroup()))
		return 0;
	/* The idle task is number 0. */
	__u64 ids = task_ids(state, bpf_get_current_task_btf());
	if (!ids)
		return 0;
	/* A breakpoint in the code just before shows that a probe has only now ended. */
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 code[2] = { 0 };
	if (beside_probes)
		bpf_probe_read_user(code, sizeof code, (void *)REGS_PC(user) - sizeof code);
	/* The context begins with the registers, and kernel addresses are negative. */
	bool in_kernel = (long)REGS_PC(context) < 0;
	stack_emit(context, state, ids, RECORD_SAMPLE, 0, code[0], code[1],
		   in_kernel ? STACK_IN_KERNEL : STACK_PREEMPTED);
	return 0;
}
