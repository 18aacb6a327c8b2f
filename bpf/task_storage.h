/* Memory that a map keeps for each thread. */
#pragma once

#include "common.h"

/*
 * The current thread's value, made on first use, or NULL. While a thread is preempted inside the
 * helper, the kernel makes no value for any other thread on that CPU.
 */
static __always_inline void *own_storage(void *map)
{
	uninterrupted_begin();
	void *value = bpf_task_storage_get(map, bpf_get_current_task_btf(), NULL,
					   BPF_LOCAL_STORAGE_GET_F_CREATE);
	uninterrupted_end();
	return value;
}
