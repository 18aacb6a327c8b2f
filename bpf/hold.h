/* Stops a thread of a started command until btprof has looked at its process again. */
#pragma once

#include "call_records.h"
#include "common.h"

#define SIGCHLD 17
#define SIGURG 23
#define SIGWINCH 28

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32); /* thread id */
	__type(value, struct hold);
} shared_holds SEC(".maps");

/*
 * btprof, as the thread's tracer, intercepts the signal. Each of these is ignored by default, so
 * one that is in flight when btprof is killed does no harm.
 */
static __always_inline void hold_thread(__u64 ids, enum hold_reason reason)
{
	__u32 tid = ids;
	struct hold hold = { bpf_ktime_get_ns(), ids >> 32, reason };
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 allowed = ~task->blocked.sig[0] << 1;
	int signal = allowed >> SIGURG & 1     ? SIGURG
		     : allowed >> SIGWINCH & 1 ? SIGWINCH
		     : allowed >> SIGCHLD & 1  ? SIGCHLD
					       : 0;
	if (!task->ptrace || !signal ||
	    bpf_map_update_elem(&shared_holds, &tid, &hold, BPF_NOEXIST))
		return;
	if (bpf_send_signal_thread(signal))
		bpf_map_delete_elem(&shared_holds, &tid);
}
