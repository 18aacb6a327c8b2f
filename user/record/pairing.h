/*
 * Turns the probe hits of each thread into strictly nested ENTER and EXIT events, paired by their
 * place on the stack, so that unwinding, fibers and lost records never bend the tree.
 */
#pragma once

#include "record/source.h"

/* One probe hit. */
struct hit {
	struct image *image;
	const struct record *record;
	uint64_t frame;	    /* sp at the function's first instruction; for Python, the present sp */
	uint64_t goroutine; /* or 0 */
	/* An interpreter's frame. Such calls share a native one, and are paired by this. */
	uint64_t token;
	uint32_t before, after; /* the probe's cost, in ns, on each side of its timestamp */
	bool on_signal_stack;
};

struct entry {
	uint32_t function;
	uint32_t stack;		 /* as in the ENTER event */
	uint8_t flags;		 /* enum enter_flag */
	uint64_t return_address; /* or 0 */
	const char *arguments;	 /* an EVENT_VALUES text, or NULL */
	uint8_t generation;	 /* of the link that saw it */
	uint8_t brevity;	 /* enum brevity */
	bool tail_called;	 /* the frame's return is already pending in a uretprobe */
	bool tail_calls;
	bool count_only; /* no end will be seen */
};

/* highest_lost_frames is the array of that name in struct shared_state. */
struct pairing *pairing_create(struct recording *recording, const uint64_t *highest_lost_frames);
void pairing_destroy(struct pairing *pairing);

/* Returns the call's track, or 0 if the hit was another round of a loop and no call. */
uint32_t pairing_enter(struct pairing *pairing, const struct hit *hit, const struct entry *entry);
/* Ends the calls that have the hit's frame or token. result is an EVENT_VALUES text, or NULL. */
void pairing_exit(struct pairing *pairing, const struct hit *hit, enum exit_kind kind,
		  const char *result);

/*
 * A short cut for native hits that simply nest, off any signal stack. The last two do as
 * pairing_enter() and pairing_exit() do, or else nothing and return false. The lane is NULL after
 * a loss. It holds for hits with the same gaps, until pairing is used in any other way.
 */
struct lane *pairing_settled_lane(struct pairing *pairing, struct image *image,
				  const struct record *record, uint64_t goroutine);
bool pairing_enter_nested(struct pairing *pairing, struct lane *lane, const struct hit *hit,
			  const struct entry *entry);
bool pairing_exit_nested(struct pairing *pairing, struct lane *lane, const struct hit *hit);

/* A hit that only costs time. */
void pairing_pass(struct pairing *pairing, const struct hit *hit);
void pairing_escape(struct pairing *pairing, const struct hit *hit);
void pairing_loop(struct pairing *pairing, const struct hit *hit);
void pairing_unwound(struct pairing *pairing, const struct hit *hit);
void pairing_suspend(struct pairing *pairing, const struct hit *hit);
void pairing_resume(struct pairing *pairing, const struct hit *hit);

/*
 * The track on which a sample, wait or allocation belongs. goroutine is g if the thread was
 * running Go code, and otherwise 0.
 */
uint32_t pairing_track(struct pairing *pairing, struct image *image, const struct record *record,
		       uint64_t goroutine);
/* Other probes (heap, hits, untraced Python calls) cost the record's thread this many ns. */
void pairing_charge(struct pairing *pairing, struct image *image, const struct record *record,
		    uint64_t cost);

/* The function's probes are out: its open calls end unseen. */
void pairing_forget_function(struct pairing *pairing, uint32_t function);
void pairing_thread_renamed(struct pairing *pairing, uint32_t tid, const char *name);
void pairing_thread_held(struct pairing *pairing, uint32_t tid, uint64_t duration);
void pairing_thread_ended(struct pairing *pairing, uint32_t tid, uint64_t time);
void pairing_image_ended(struct pairing *pairing, const struct image *image, uint64_t time);
/* Ends every open call as unfinished, and opens those calls again in the next window. */
void pairing_end_window(struct pairing *pairing, uint64_t time);
void pairing_begin_window(struct pairing *pairing, uint64_t time);

uint64_t pairing_calls(const struct pairing *pairing);
uint64_t pairing_overhead(const struct pairing *pairing);
