/* The record and the cookie of a call probe. */
#pragma once

#include "records.h"
#include "site_flags.h"

/* The cookie's payload. Its low 28 bits come back as the record's site. */
#define CALL_PROBE_BITS 20
#define CALL_GENERATION_BITS 8
#define CALL_GENERATIONS (1U << CALL_GENERATION_BITS)
#define CALL_SITE_BITS (CALL_PROBE_BITS + CALL_GENERATION_BITS)
#define CALL_IS_ENTRY (1ULL << 28)
#define CALL_IS_EXIT (1ULL << 29)
#define CALL_IS_RETURN (1ULL << 30)
#define CALL_IN_GO (1ULL << 31)
#define CALL_HOLDS (1ULL << 32)
#define CALL_HOLDS_IF_DEEP (1ULL << 33)
#define CALL_SWITCHES_STACK (1ULL << 34)
/* The distance from sp to the frame, in words; the largest value means "further". */
#define CALL_FRAME_SHIFT 35
#define CALL_FRAME_FAR 4095

#define CALL_PROBE_OF(site) ((site) & ((1U << CALL_PROBE_BITS) - 1))
#define CALL_GENERATION_OF(site) (((site) >> CALL_PROBE_BITS) % CALL_GENERATIONS)
/*
 * In a record's site: the thread has stayed on this CPU since the ring's previous record, which
 * is its own, and takes over no other thread's calls. In Go, the same holds of the goroutine. So
 * other CPUs' records can wait.
 */
#define CALL_FOLLOWS (1U << 31)

/* The kernel drops returns past 64 pending on a thread: act while there is room. */
#define DEEP_URETPROBES 48

enum call_flag {
	CALL_CPU_FLAGS = 31, /* SITE_FLAGS() */
	CALL_ON_SIGNAL_STACK = 32,
	CALL_DEEP = 64,
	CALL_TAIL_CALLED = 128, /* a uretprobe had already replaced the return address */
};

struct call_record {
	struct record header;
	__u64 sp; /* in Go, relative to the top of the goroutine's stack, which may move */
	__u64 return_address;
	__u64 goroutine; /* only in Go */
};

/* Why a thread was held. */
enum hold_reason {
	HOLD_CODE_CHANGED = 1,
	HOLD_DEEP,
};

struct hold {
	__u64 since;
	__u32 pid, reason;
};
