#include "record/pairing.h"

#include "record/lanes.h"

#define LOST_CALLS_NAME "[lost calls]"

struct pairing {
	struct recording *recording;
	const uint64_t *highest_lost_frames;
	struct lanes *lanes;
	uint64_t window_start;
	uint64_t calls, overhead;
};

/* What a visit to every lane needs. */
struct sweep {
	struct pairing *pairing;
	uint64_t time;
	uint32_t function;
};

static struct open_call *innermost(const struct lane *lane)
{
	return lane->depth ? &lane->calls[lane->depth - 1] : NULL;
}

static void advance(const struct pairing *pairing, struct lane *lane, uint64_t time)
{
	lane->time = MAX(MAX(lane->time, time), pairing->window_start);
}

static uint32_t take_overhead(struct lane *lane)
{
	uint32_t taken = MIN(lane->overhead, UINT32_MAX);
	lane->overhead -= taken;
	return taken;
}

/* Field by field: building an event and copying it stalls the CPU, at every call. */
static struct event *emit(struct pairing *pairing, const struct lane *lane,
			  const struct open_call *call, uint8_t kind, uint8_t flags)
{
	struct event *event = recording_next(pairing->recording);
	event->kind = kind;
	event->flags = flags;
	event->track = lane->track;
	event->time = lane->time;
	event->call.function = call->function;
	event->call.stack = kind == EVENT_ENTER ? call->stack : 0;
	return event;
}

static void emit_enter(struct pairing *pairing, struct lane *lane, const struct open_call *call,
		       uint8_t flags)
{
	emit(pairing, lane, call, EVENT_ENTER, flags)->call.overhead = take_overhead(lane);
}

static void emit_exit(struct pairing *pairing, struct lane *lane, const struct open_call *call,
		      enum exit_kind kind)
{
	struct event *event =
		emit(pairing, lane, call, EVENT_EXIT, call->is_placeholder ? EXIT_UNKNOWN : kind);
	/* The cost that has built up came after the moment at which an unseen end is placed. */
	event->call.overhead = kind == EXIT_UNKNOWN ? 0 : take_overhead(lane);
}

static struct open_call *push(struct lane *lane)
{
	if (lane->depth == lane->capacity) {
		lane->capacity = MAX(2 * lane->capacity, 4);
		lane->calls = g_renew(struct open_call, lane->calls, lane->capacity);
	}
	return &lane->calls[lane->depth++];
}

/* Ends calls, at the lane's present time, until depth are left. */
static void pop_to(struct pairing *pairing, struct lane *lane, size_t depth, enum exit_kind kind)
{
	while (lane->depth > depth)
		emit_exit(pairing, lane, &lane->calls[--lane->depth], kind);
}

static void abandon(void *pairing, struct lane *lane)
{
	pop_to(pairing, lane, 0, EXIT_UNKNOWN);
}

struct pairing *pairing_create(struct recording *recording, const uint64_t *highest_lost_frames)
{
	struct pairing *pairing = g_new0(struct pairing, 1);
	pairing->recording = recording;
	pairing->highest_lost_frames = highest_lost_frames;
	pairing->lanes = lanes_create(recording, abandon, pairing);
	return pairing;
}

void pairing_destroy(struct pairing *pairing)
{
	if (!pairing)
		return;
	lanes_destroy(pairing->lanes);
	g_free(pairing);
}

/* How many calls are left once those that lie below frame are gone. */
static size_t depth_at(const struct lane *lane, uint64_t frame, bool on_signal_stack)
{
	size_t depth = lane->depth;
	for (; depth > 0; depth--) {
		const struct open_call *call = &lane->calls[depth - 1];
		/* A signal stack may lie on either side of the one that it interrupts. */
		if (call->on_signal_stack == on_signal_stack ? call->frame >= frame
							     : on_signal_stack)
			break;
	}
	return depth;
}

/* How many calls are left once the innermost ones at exactly this native frame are gone. */
static size_t depth_above(const struct lane *lane, uint64_t frame)
{
	size_t depth = lane->depth;
	while (depth > 0 && lane->calls[depth - 1].frame == frame && !lane->calls[depth - 1].token)
		depth--;
	return depth;
}

static void drop_escaped(struct pairing *pairing, struct lane *lane)
{
	const struct open_call *call = innermost(lane);
	if (call && call->escaped)
		pop_to(pairing, lane, depth_above(lane, call->frame), EXIT_UNKNOWN);
}

static void recover_from_gap(struct pairing *pairing, struct thread *thread)
{
	struct lane *lane = thread->current;
	uint64_t highest = pairing->highest_lost_frames[thread->tid % GAP_SLOTS];
	size_t kept = highest == UINT64_MAX ? 0 : depth_at(lane, highest + 1, false);
	pop_to(pairing, lane, kept, EXIT_UNKNOWN);
	lane->lost_above = highest;
	lanes_each_detached(thread, abandon, pairing);
}

static struct thread *thread_of(struct pairing *pairing, struct image *image,
				const struct record *record)
{
	struct thread *thread = lanes_thread(pairing->lanes, image, record);
	if (G_UNLIKELY(thread->gaps != record->gaps)) {
		thread->gaps = record->gaps;
		recover_from_gap(pairing, thread);
	}
	return thread;
}

static void charge(struct pairing *pairing, struct lane *lane, uint64_t cost)
{
	lane->overhead += cost;
	pairing->overhead += cost;
}

static struct lane *lane_of(struct pairing *pairing, struct image *image,
			    const struct record *record, uint64_t goroutine)
{
	struct thread *thread = thread_of(pairing, image, record);
	return goroutine ? lanes_goroutine(pairing->lanes, thread, goroutine, true)
			 : thread->current;
}

/* The hit's lane, charged with what came before the timestamp. */
static struct lane *begin_hit(struct pairing *pairing, const struct hit *hit)
{
	struct lane *lane = lane_of(pairing, hit->image, hit->record, hit->goroutine);
	advance(pairing, lane, 0);
	charge(pairing, lane, hit->before);
	if (hit->frame >= lane->lost_above)
		lane->lost_above = 0;
	return lane;
}

/* As begin_hit, and ends the calls that the hit's place on the stack shows to be over. */
static struct lane *arrive(struct pairing *pairing, const struct hit *hit)
{
	struct lane *lane = begin_hit(pairing, hit);
	pop_to(pairing, lane, depth_at(lane, hit->frame, hit->on_signal_stack), EXIT_UNKNOWN);
	struct open_call *call = innermost(lane);
	if (call && call->frame != hit->frame)
		drop_escaped(pairing, lane);
	return lane;
}

static bool is_same_call(const struct open_call *call, const struct hit *hit,
			 const struct entry *entry)
{
	/* A new plan may move the entry probe, and for a moment both are in. */
	bool seen_twice = call->frame == hit->frame && call->generation != entry->generation &&
			  !call->escaped;
	return call->function == entry->function && (call->looping || seen_twice);
}

static bool is_tail_call(const struct open_call *caller, const struct entry *entry)
{
	if (caller->escaped && caller->function == entry->function)
		return false;
	if (entry->tail_called)
		return true;
	return (caller->tail_calls || caller->escaped) &&
	       (!entry->return_address || !caller->return_address ||
		entry->return_address == caller->return_address);
}

/* So that a call whose callers' entries were lost does not seem to come from further out. */
static void stand_in_for_lost(struct pairing *pairing, struct lane *lane)
{
	struct function lost = { .name = LOST_CALLS_NAME, .kind = FUNCTION_MARKER };
	struct open_call *call = push(lane);
	*call = (struct open_call){
		.frame = lane->lost_above,
		.function = catalog_add_function(pairing->recording->catalog, lost),
		.is_placeholder = true,
	};
	emit_enter(pairing, lane, call, call->enter_flags);
	lane->lost_above = 0;
}

static void begin_call(struct pairing *pairing, struct lane *lane, const struct hit *hit,
		       const struct entry *entry)
{
	struct open_call *call = push(lane);
	*call = (struct open_call){
		.frame = hit->frame,
		.token = hit->token,
		.return_address = entry->return_address,
		.function = entry->function,
		.stack = entry->stack,
		.enter_flags = entry->flags,
		.generation = entry->generation,
		.brevity = entry->brevity,
		.entered = lane->time,
		.tail_calls = entry->tail_calls,
		.on_signal_stack = hit->on_signal_stack,
	};
	emit_enter(pairing, lane, call, call->enter_flags);
	pairing->calls++;
}

uint32_t pairing_enter(struct pairing *pairing, const struct hit *hit, const struct entry *entry)
{
	struct lane *lane = arrive(pairing, hit);
	struct open_call *rival = innermost(lane);
	if (rival && is_same_call(rival, hit, entry)) {
		rival->looping = false;
		charge(pairing, lane, hit->after);
		return 0;
	}
	if (rival && rival->frame == hit->frame && !hit->token) {
		if (is_tail_call(rival, entry))
			rival->escaped = false;
		else
			pop_to(pairing, lane, depth_above(lane, hit->frame), EXIT_UNKNOWN);
	}

	if (lane->depth)
		innermost(lane)->brevity = BREVITY_UNKNOWN; /* a signal handler runs inside it */
	advance(pairing, lane, hit->record->time);
	if (G_UNLIKELY(lane->lost_above))
		stand_in_for_lost(pairing, lane);
	begin_call(pairing, lane, hit, entry);
	if (entry->arguments)
		recording_emit_values(pairing->recording, lane->track, lane->time,
				      entry->arguments);
	if (entry->count_only)
		pop_to(pairing, lane, lane->depth - 1, EXIT_UNKNOWN);
	charge(pairing, lane, hit->after);
	return lane->track;
}

/* How many calls are left once the one with this token has ended. Ends those inside it. */
static size_t depth_outside_token(struct pairing *pairing, struct lane *lane, uint64_t token)
{
	for (size_t depth = lane->depth; depth > 0; depth--)
		if (lane->calls[depth - 1].token == token) {
			pop_to(pairing, lane, depth, EXIT_UNKNOWN);
			return depth - 1;
		}
	return lane->depth;
}

/*
 * A single step costs thousands of times more than a brief function does, and drifts by more than
 * calibration can follow. But such a call is a measurement of the probes' cost in itself.
 */
static void take_brief_call_as_cost(struct pairing *pairing, struct lane *lane)
{
	const struct open_call *call = innermost(lane);
	uint64_t measured = lane->time - call->entered;
	if (call->brevity == BREVITY_STRAIGHT && measured > lane->overhead + lane->overhead / 8)
		return;
	pairing->overhead += measured - lane->overhead;
	lane->overhead = measured;
}

void pairing_exit(struct pairing *pairing, const struct hit *hit, enum exit_kind kind,
		  const char *result)
{
	struct lane *lane = hit->token ? begin_hit(pairing, hit) : arrive(pairing, hit);
	size_t depth = hit->token ? depth_outside_token(pairing, lane, hit->token)
				  : depth_above(lane, hit->frame);
	advance(pairing, lane, hit->record->time);
	if (depth < lane->depth && innermost(lane)->brevity)
		take_brief_call_as_cost(pairing, lane);
	if (result && depth < lane->depth)
		recording_emit_values(pairing->recording, lane->track, lane->time, result);
	pop_to(pairing, lane, depth, kind);
	charge(pairing, lane, hit->after);
}

struct lane *pairing_settled_lane(struct pairing *pairing, struct image *image,
				  const struct record *record, uint64_t goroutine)
{
	struct lane *lane = lane_of(pairing, image, record, goroutine);
	return lane->lost_above ? NULL : lane;
}

bool pairing_enter_nested(struct pairing *pairing, struct lane *lane, const struct hit *hit,
			  const struct entry *entry)
{
	if (lane->depth) {
		struct open_call *outer = innermost(lane);
		if (outer->frame <= hit->frame || outer->on_signal_stack || outer->looping ||
		    outer->escaped)
			return false;
		outer->brevity = BREVITY_UNKNOWN;
	}
	charge(pairing, lane, hit->before);
	advance(pairing, lane, hit->record->time);
	begin_call(pairing, lane, hit, entry);
	charge(pairing, lane, hit->after);
	return true;
}

bool pairing_exit_nested(struct pairing *pairing, struct lane *lane, const struct hit *hit)
{
	const struct open_call *call = innermost(lane);
	if (!lane->depth || call->frame != hit->frame || call->on_signal_stack || call->token ||
	    (lane->depth > 1 && call[-1].frame == hit->frame))
		return false;
	charge(pairing, lane, hit->before);
	advance(pairing, lane, hit->record->time);
	if (call->brevity)
		take_brief_call_as_cost(pairing, lane);
	lane->depth--;
	emit_exit(pairing, lane, call, EXIT_RETURNED);
	charge(pairing, lane, hit->after);
	return true;
}

void pairing_pass(struct pairing *pairing, const struct hit *hit)
{
	charge(pairing, begin_hit(pairing, hit), hit->after);
}

/* The call that the hit is in, if that is open. */
static struct open_call *pass_through(struct pairing *pairing, const struct hit *hit)
{
	struct lane *lane = arrive(pairing, hit);
	advance(pairing, lane, hit->record->time);
	charge(pairing, lane, hit->after);
	struct open_call *call = innermost(lane);
	return call && call->frame == hit->frame ? call : NULL;
}

void pairing_escape(struct pairing *pairing, const struct hit *hit)
{
	struct open_call *call = pass_through(pairing, hit);
	if (call)
		call->escaped = true;
}

void pairing_loop(struct pairing *pairing, const struct hit *hit)
{
	struct open_call *call = pass_through(pairing, hit);
	if (call)
		call->looping = true;
}

void pairing_unwound(struct pairing *pairing, const struct hit *hit)
{
	struct lane *lane = begin_hit(pairing, hit);
	drop_escaped(pairing, lane);
	advance(pairing, lane, hit->record->time);
	pop_to(pairing, lane, depth_at(lane, hit->frame, hit->on_signal_stack), EXIT_UNWOUND);
	charge(pairing, lane, hit->after);
}

void pairing_suspend(struct pairing *pairing, const struct hit *hit)
{
	struct thread *thread = thread_of(pairing, hit->image, hit->record);
	charge(pairing, thread->current, hit->before + hit->after);
	advance(pairing, thread->current, hit->record->time);
	lanes_suspend(pairing->lanes, thread, hit->frame);
}

void pairing_resume(struct pairing *pairing, const struct hit *hit)
{
	struct thread *thread = thread_of(pairing, hit->image, hit->record);
	lanes_resume(pairing->lanes, thread, hit->frame);
	charge(pairing, thread->current, hit->before + hit->after);
}

uint32_t pairing_track(struct pairing *pairing, struct image *image, const struct record *record,
		       uint64_t goroutine)
{
	struct thread *thread = thread_of(pairing, image, record);
	struct lane *lane =
		goroutine ? lanes_goroutine(pairing->lanes, thread, goroutine, false) : NULL;
	if (!lane || !lane->depth)
		lane = thread->current;
	drop_escaped(pairing, lane);
	/* Time that is reported as a wait cannot be probe cost too. */
	if (record->kind == RECORD_WAIT && lane->depth)
		innermost(lane)->brevity = BREVITY_UNKNOWN;
	advance(pairing, lane, record->time);
	return lane->track;
}

void pairing_charge(struct pairing *pairing, struct image *image, const struct record *record,
		    uint64_t cost)
{
	charge(pairing, thread_of(pairing, image, record)->current, cost);
}

static void forget_function(void *context, struct lane *lane)
{
	const struct sweep *sweep = context;
	size_t first = 0;
	while (first < lane->depth && lane->calls[first].function != sweep->function)
		first++;
	/* The calls inside it go on: they are closed with it and opened again without it. */
	size_t depth = lane->depth;
	for (size_t i = depth; i-- > first;)
		emit_exit(sweep->pairing, lane, &lane->calls[i],
			  lane->calls[i].function == sweep->function ? EXIT_UNKNOWN
								     : EXIT_UNFINISHED);
	lane->depth = first;
	for (size_t i = first; i < depth; i++) {
		struct open_call call = lane->calls[i];
		if (call.function == sweep->function)
			continue;
		call.brevity = BREVITY_UNKNOWN;
		lane->calls[lane->depth++] = call;
		emit_enter(sweep->pairing, lane, &call, call.enter_flags | ENTER_CONTINUED);
	}
}

void pairing_forget_function(struct pairing *pairing, uint32_t function)
{
	lanes_each(pairing->lanes, forget_function,
		   &(struct sweep){ pairing, .function = function });
}

void pairing_thread_renamed(struct pairing *pairing, uint32_t tid, const char *name)
{
	lanes_rename_thread(pairing->lanes, tid, name);
}

/* Emits the ends but keeps the calls, for a next window. */
static void leave_unfinished(void *context, struct lane *lane)
{
	const struct sweep *sweep = context;
	drop_escaped(sweep->pairing, lane);
	advance(sweep->pairing, lane, sweep->time);
	for (size_t i = lane->depth; i-- > 0;)
		emit_exit(sweep->pairing, lane, &lane->calls[i], EXIT_UNFINISHED);
}

static void take_up_again(void *context, struct lane *lane)
{
	const struct sweep *sweep = context;
	advance(sweep->pairing, lane, sweep->time);
	for (size_t i = 0; i < lane->depth; i++) {
		lane->calls[i].brevity = BREVITY_UNKNOWN;
		emit_enter(sweep->pairing, lane, &lane->calls[i],
			   lane->calls[i].enter_flags | ENTER_CONTINUED);
	}
}

void pairing_thread_held(struct pairing *pairing, uint32_t tid, uint64_t duration)
{
	const struct thread *thread = lanes_find_thread(pairing->lanes, tid);
	if (thread && thread->current->depth)
		charge(pairing, thread->current, duration);
}

void pairing_thread_ended(struct pairing *pairing, uint32_t tid, uint64_t time)
{
	lanes_remove_thread(pairing->lanes, tid, leave_unfinished,
			    &(struct sweep){ pairing, time });
}

void pairing_image_ended(struct pairing *pairing, const struct image *image, uint64_t time)
{
	lanes_remove_image(pairing->lanes, image, leave_unfinished,
			   &(struct sweep){ pairing, time });
}

void pairing_end_window(struct pairing *pairing, uint64_t time)
{
	lanes_each(pairing->lanes, leave_unfinished, &(struct sweep){ pairing, time });
}

void pairing_begin_window(struct pairing *pairing, uint64_t time)
{
	pairing->window_start = time;
	lanes_each(pairing->lanes, take_up_again, &(struct sweep){ pairing, time });
}

uint64_t pairing_calls(const struct pairing *pairing)
{
	return pairing->calls;
}

uint64_t pairing_overhead(const struct pairing *pairing)
{
	return pairing->overhead;
}
