/* Takes the stack of the running thread at each tick of a cpu-clock perf event. */
#define STACK_PER_CPU
#include "stack.h"

SEC("perf_event")
int take_sample(void *context)
{
	struct shared_state *state = live_state();
	if (!state)
		return 0;
	/* The idle task is number 0. */
	__u64 ids = task_ids(state, bpf_get_current_task_btf());
	if (ids)
		stack_emit(context, state, ids, RECORD_SAMPLE, 0, 0, 0, STACK_IN_KERNEL);
	return 0;
}
