/* What every ring record begins with, and the settings that all BPF programs share. */
#pragma once

#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#endif

/* Each family's records are laid out in a header of its own. */
enum record_kind {
	RECORD_CALL,
	RECORD_ARGUMENTS,
	RECORD_CALL_STACK,
	RECORD_SAMPLE,
	RECORD_WAIT,
	RECORD_ALLOCATE,
	RECORD_FREE,
	RECORD_PYTHON_CALL,
	RECORD_PYTHON_NAME,
	RECORD_PYTHON_STACK,
	RECORD_STACK_COPY,
	RECORD_KINDS,
};

struct record {
	__u64 time;
	__u32 pid, tid;
	__u8 kind;
	__u8 flags; /* the family's own */
	__u16 gaps; /* changes when the thread has lost a call record */
	__u32 site; /* the family's own */
};

#define MAX_RINGS 256
#define GAP_SLOTS 4096
#define GAP_UNSEEN 1
#define TICKETS (1U << 16)

/* The value of the shared_state map, which btprof maps into its own memory. */
struct shared_state {
	/* Probes do nothing until all are attached, so that a run starts at one instant. */
	__u32 live;
	__u32 ring_mask;
	__u32 pid_level;     /* how deep btprof's PID namespace is; 0 for the first */
	__u32 own_pid;	     /* btprof's: probes for every process leave it out */
	__u64 pid_namespace; /* its inode number */
	__u64 wakeup_bytes;  /* a ring that holds this much wakes the reader early */
	__u64 lost[RECORD_KINDS] __attribute__((aligned(64)));
	__u16 gaps[GAP_SLOTS] __attribute__((aligned(64))); /* by thread id */
	__u64 highest_lost_frame[GAP_SLOTS]; /* calls above it kept all their records */
	/*
	 * The pid that the probes with each ticket are for, or 0 once they are withdrawn. A link
	 * takes time to close, and until then would fire in the program that its process execs.
	 */
	__u32 tickets[TICKETS];
};

/* A uprobe's cookie: a ticket (0 for every process), under 48 bits of the family's own. */
#define COOKIE_PAYLOAD_SHIFT 16
