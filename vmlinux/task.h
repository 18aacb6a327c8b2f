/* The fields of a task that any program reads. A second flavour would cost libbpf a BTF scan. */
#pragma once

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[];
} KERNEL_TYPE;

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	bool chained;
	struct return_instance *next;
} KERNEL_TYPE;

struct uprobe_task {
	unsigned long vaddr;
	unsigned long xol_vaddr;
	struct uprobe *active_uprobe;
	struct return_instance *return_instances;
	unsigned int depth;
} KERNEL_TYPE;

struct xol_area {
	unsigned long vaddr; /* the uretprobe trampoline */
} KERNEL_TYPE;

struct uprobes_state {
	struct xol_area *xol_area;
} KERNEL_TYPE;

struct mm_struct {
	unsigned long start_code, start_stack;
	struct uprobes_state uprobes_state;
} KERNEL_TYPE;

typedef struct {
	unsigned long sig[1];
} KERNEL_TYPE sigset_t;

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	unsigned int ptrace;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw;
	__u64 start_time, self_exec_id;
	sigset_t blocked;
	unsigned long sas_ss_sp, sas_ss_size;
	struct uprobe_task *utask;
	struct thread_struct thread;
} KERNEL_TYPE;
