/* Run once by btprof itself, to learn what no file says: how deep its PID namespace is. */
#include "common.h"

SEC("raw_tp")
int pid_level(void *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	return BPF_CORE_READ(task, thread_pid, level);
}
