/*
 * The event stream: all that a recording tells the rest of btprof, live or from a capture.
 * Events name things by their ids in a catalog. They come in time order on each track, and in
 * nearly that order across tracks. ENTER and EXIT nest strictly on a track, losses or not, and
 * every ENTER has its EXIT before EVENT_END (a cut capture's reader supplies the missing ones).
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum event_kind {
	EVENT_BEGIN,	/* first event of a run or window */
	EVENT_END,	/* last event */
	EVENT_ENTER,	/* .call */
	EVENT_EXIT,	/* .call, without .stack */
	EVENT_VALUES,	/* .values: follows the ENTER (arguments) or precedes the EXIT (result) */
	EVENT_SAMPLE,	/* .sample */
	EVENT_WAIT,	/* .wait: time is when the thread ran again */
	EVENT_ALLOCATE, /* .heap */
	/*
	 * .heap: .size is 0, or the bytes freed of a block that lives on. .address 0 means that the
	 * process has gone. .stack may be 0, and the block unknown.
	 */
	EVENT_FREE,
	EVENT_HITS,	/* .hits: more executions of a line; track is 0 */
	EVENT_RESIDENT, /* .resident: all target processes together; track is 0 */
	EVENT_LOSS,	/* .loss; track may be 0 */
	EVENT_PROBES,	/* .probes: tracing of a function began or ended; track is 0 */
	EVENT_KINDS,
};

enum enter_flag {
	/* .stack is the callers' whole stack. Otherwise it is the call site alone, or 0. */
	ENTER_WHOLE_STACK = 1,
	/* Not a new call: it was open when the previous window ended. Its time counts from here. */
	ENTER_CONTINUED = 2,
};

/* How a call ended: the flags of an EXIT. */
enum exit_kind {
	EXIT_RETURNED,
	EXIT_UNWOUND,	 /* left by an exception, longjmp, exec or exit, at a known time */
	EXIT_UNKNOWN,	 /* its end was not seen: time is the last moment it was known to run */
	EXIT_UNFINISHED, /* still running when the run or window ended */
};

enum sample_flag {
	SAMPLE_IN_PROBE = 1, /* the CPU was in one of btprof's probes: not the program's time */
};

/* Why a thread blocked: the flags of a WAIT. */
enum wait_kind {
	WAIT_PREEMPTED, /* never blocked; only .runnable is set */
	WAIT_LOCK,
	WAIT_IO,
	WAIT_SLEEP,
	WAIT_OTHER,
	WAIT_KINDS,
};

/* What was lost: the flags of a LOSS. */
enum loss_kind {
	LOSS_CALLS, /* entry and exit records */
	LOSS_SAMPLES,
	LOSS_WAITS,
	LOSS_HEAP,
	LOSS_OTHER,
	LOSS_KINDS,
};

/* The flags of a PROBES. A function with no such event was traced for the whole run. */
enum probes_change {
	PROBES_ADDED,
	PROBES_REMOVED,
	PROBES_OVER_BUDGET,
};

struct event {
	uint8_t kind;
	uint8_t flags;
	uint32_t track;
	uint64_t time; /* CLOCK_MONOTONIC ns, probe cost included */
	union {
		struct {
			uint32_t function;
			uint32_t stack;
			/*
			 * Calibrated ns of probe cost since the track's previous ENTER or EXIT.
			 * Noise can make it exceed the time between the two.
			 */
			uint32_t overhead;
		} call;
		struct {
			/* "name=value" items, one a line; valid during the sink's call only. */
			const char *text;
		} values;
		struct {
			uint32_t stack;
			uint32_t period; /* ns of CPU time that the sample stands for */
		} sample;
		struct {
			uint32_t stack;
			uint64_t blocked, runnable; /* ns, in that order */
		} wait;
		struct {
			uint32_t stack;
			uint64_t address, size; /* address is unique in the track's process */
		} heap;
		struct {
			uint32_t location;
			uint64_t count;
		} hits;
		struct {
			uint64_t bytes;
		} resident;
		struct {
			uint64_t count;
		} loss;
		struct {
			uint32_t function;
		} probes;
	};
};

/* Every id in a batch is already in the catalog. A sink reports its errors when it is closed. */
struct event_sink {
	void (*consume)(void *self, const struct event *events, size_t count);
	void *self;
};
