/* Tells whether the current task is in the target's cgroup. */
#pragma once

#include "common.h"

const volatile bool has_cgroup;

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} shared_cgroup SEC(".maps");

static __always_inline bool current_in_cgroup(void)
{
	return bpf_current_task_under_cgroup(&shared_cgroup, 0) == 1;
}
