/* Unwind tables as BPF sees them, and the state of a walk, which either side can carry on. */
#pragma once

#include "records.h"

/* Registers are numbered as a signal frame stores them, so that one read restores them all. */
#if defined BTPROF_ARCH_x86_64 || (!defined __bpf__ && defined __x86_64__)
#define UNWIND_X86_64 1
enum unwind_register {
	REGISTER_GOROUTINE = 6, /* r14 */
	REGISTER_FP = 10,
	REGISTER_BASE = 11, /* rbx: the dynamic loader's resolver finds its frame by it */
	REGISTER_SP = 15,
	REGISTER_PC = 16,
	REGISTER_COUNT,
};
#else
#define UNWIND_X86_64 0
enum unwind_register {
	REGISTER_BASE = 19,
	REGISTER_GOROUTINE = 28,
	REGISTER_FP = 29,
	REGISTER_LINK = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT,
};
#endif

/* How to find a frame's CFA, which is its caller's stack pointer. */
enum rule_kind {
	RULE_NONE,	/* nothing describes this code: try the frame pointer */
	RULE_OFFSET,	/* register + offset */
	RULE_INDIRECT,	/* the word at register + offset, plus addend */
	RULE_PLT,	/* sp + offset, and a word more from byte addend of each 16-byte stub on */
	RULE_SIGNAL,	/* the kernel's signal frame is at sp */
	RULE_OUTERMOST, /* the thread's first frame */
	RULE_FIBER_START, /* the byte before a first frame that was entered by no call */
	RULE_UNUSABLE,	  /* described, but in a way that these rules cannot say */
};

/* Where a frame keeps one of its caller's registers. */
enum place_kind {
	PLACE_UNCHANGED,
	PLACE_AT_CFA,	/* in memory, place words from the CFA */
	PLACE_AT_FP,	/* in memory, place words from the frame pointer */
	PLACE_REGISTER, /* in register number place */
	PLACE_LOST,
};

enum saved_register {
	SAVED_FP,
	SAVED_BASE,
	SAVED_RETURN,
	SAVED_COUNT,
};

struct unwind_rule {
	__s32 offset;
	__s16 places[SAVED_COUNT];
	__u8 place_kinds[SAVED_COUNT];
	__u8 kind;
	__u8 cfa_register;
	__u8 addend;
};

/* Rules beyond this many are applied in user space only. */
#define UNWIND_RULES 65536
#define NO_RULE 0xffffffffU

/*
 * A table is a B-tree. A value is a rule's index in a leaf and a node's id above; unused entries
 * repeat the last. With the hash map's own header a node fills one page.
 */
#define NODE_ENTRIES 500
#define MAX_TABLE_LEVELS 3
#define UNWIND_NODES 32768

struct unwind_node {
	__u32 starts[NODE_ENTRIES];
	__u32 values[NODE_ENTRIES];
};

struct unwind_mapping {
	__u64 start;
	__u32 size;
	__u32 position; /* of start, in the table */
	__u32 root;
	__u32 levels; /* 0 for code without a table: root is then its one rule */
};

#define PROCESS_MAPPINGS 512
#define UNWIND_PROCESSES 4096

/* The mappings of a process whose tables are loaded, by address; unused ones repeat the last. */
struct unwind_process {
	__u64 identity; /* set by BPF on first use; differs after an exec or the pid's reuse */
	__u32 version;	/* unique in the run */
	__u32 padding;
	struct unwind_mapping mappings[PROCESS_MAPPINGS];
};

/* The kernel keeps no more uretprobes pending on a thread. */
#define MAX_DIVERTED 64

struct unwind_state {
	__u64 registers[REGISTER_COUNT];
	/* Most frames never need these two, so they are read late. 0 if the register is loaded. */
	__u64 saved_at[SAVED_RETURN];
	__u64 trampoline;  /* what a uretprobe leaves in place of a return address, or 0 */
	__u32 interrupted; /* pc is not a return address, and every register is known */
	__u32 chained;	   /* the last step followed a frame pointer */
	__u32 diverted_count;
	__u32 padding;
	struct diverted_return {
		__u64 stack; /* sp at the function's first instruction */
		__u64 address;
	} diverted[MAX_DIVERTED];
};

enum walk_status {
	WALK_GOING,
	WALK_WHOLE,
	WALK_CUT,
	WALK_HANDED_OVER, /* BPF lacked a table: RECORD_STACK_COPY records came just before */
};
