/* The records that bpf/stack.h writes. */
#pragma once

#include "unwind.h"

#define MAX_KERNEL_FRAMES 127

/*
 * Addresses follow it, innermost first: the kernel's and then the user's. A user frame's return
 * address is given less 1, so that it lies in the call.
 */
struct stack_record {
	struct record header;
	__u64 extra[2];	 /* the family's own */
	__u64 goroutine; /* the register in which Go keeps g */
	__u32 version;	 /* of the struct unwind_process that the walk relied on, or 0 */
	__u8 status;	 /* enum walk_status */
	__u8 in_probe;	 /* the thread was stepping a probed instruction, or in the trampoline */
	__u8 python;	 /* the thread's interpreter frames came just before */
	__u8 kernel_frames;
};

/*
 * A walk that is handed over sends its state and then the rest of the stack, piece by piece.
 * header.site is the kind of the stack record that will follow.
 */
enum stack_copy_flag {
	COPY_STATE,
	COPY_BYTES,
};

/* Past this many bytes of copies that user space has yet to take, stacks are cut instead. */
#define MAX_UNREAD_COPIES (32 << 20)

struct stack_state_record {
	struct record header;
	struct unwind_state state;
};

#define STACK_PIECE 1024

struct stack_bytes_record {
	struct record header;
	__u64 address;
	__u8 bytes[STACK_PIECE];
};
