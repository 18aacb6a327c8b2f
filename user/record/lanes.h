/* Which stack each thread is running on, and the traced calls that are open on each stack. */
#pragma once

#include "record/source.h"

struct open_call {
	uint64_t frame, token, return_address;
	uint64_t entered;
	uint32_t function, stack;
	uint8_t enter_flags, generation, brevity;
	bool tail_calls, on_signal_stack;
	bool looping;	     /* its next entry hit is another round, not another call */
	bool escaped;	     /* it jumped out: only the very next hit can show that it still runs */
	bool is_placeholder; /* it stands for calls whose entries were lost */
};

/* The recording side of a track. */
struct lane {
	struct open_call *calls; /* outermost first */
	size_t depth, capacity;
	uint64_t time;	     /* of its latest event */
	uint64_t overhead;   /* probe cost that no event has carried yet */
	uint64_t lost_above; /* entries at or below this frame may have been lost; or 0 */
	uint64_t suspended_at;
	uint32_t track, tid;
};

struct thread {
	struct lane *current;
	GPtrArray *spare; /* its lanes that hold no call and no stack */
	struct process_lanes *process;
	uint32_t tid, fibers;
	uint16_t gaps;
};

struct lanes;

typedef void lane_visitor(void *context, struct lane *lane);

/* abandon is called for a suspended fiber whose stack has been put to another use. */
struct lanes *lanes_create(struct recording *recording, lane_visitor *abandon, void *context);
void lanes_destroy(struct lanes *lanes);

struct thread *lanes_thread(struct lanes *lanes, struct image *image, const struct record *record);
/* NULL if the thread has had no record. */
struct thread *lanes_find_thread(const struct lanes *lanes, uint32_t tid);
/* NULL if the goroutine has no lane and create is false. */
struct lane *lanes_goroutine(struct lanes *lanes, struct thread *thread, uint64_t g, bool create);

/* The thread is leaving the stack at sp, or has arrived on the one at sp. */
void lanes_suspend(struct lanes *lanes, struct thread *thread, uint64_t sp);
void lanes_resume(struct lanes *lanes, struct thread *thread, uint64_t sp);

void lanes_rename_thread(struct lanes *lanes, uint32_t tid, const char *name);
/* These call visit for each lane that goes. */
void lanes_remove_thread(struct lanes *lanes, uint32_t tid, lane_visitor *visit, void *context);
void lanes_remove_image(struct lanes *lanes, const struct image *image, lane_visitor *visit,
			void *context);

void lanes_each(struct lanes *lanes, lane_visitor *visit, void *context);
/* The goroutines and suspended fibers of the thread's process. */
void lanes_each_detached(const struct thread *thread, lane_visitor *visit, void *context);
