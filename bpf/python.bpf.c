/* Probes in CPython's eval loop. Every call passes them; only wanted calls leave a record. */
#include "python_stack.h"
#include "stack.h"
#include "task_storage.h"

const volatile bool with_stacks;
/* The kernel's share of a hit, in ns, before and after this program, which times itself. */
__u32 cost_before, emulated_after, stepped_after;
const volatile __u32 unreported_limit;

struct thread {
	__u64 entered; /* a mix of frame and code, if the last hit saw a frame start */
	__u64 began;   /* when the present hit began, or last wrote a record */
	__u64 unreported;
	__u64 ids;
	__u64 birth; /* unlike its id, never that of an earlier thread */
	__u64 open;  /* how many of open_calls are its own */
	struct python_thread found;
	struct python_call call;
	struct python_piece piece;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

struct call_key {
	__u64 birth, token;
};

/* Whether a wanted call is open. Keys recur, so they stay until newer ones push them out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 16);
	__type(key, struct call_key);
	__type(value, bool);
} open_calls SEC(".maps");

/* Writes thread->call, with the time that the lookups for it took. */
__noinline bool send_call(struct thread *thread, enum python_site_kind kind, __u32 flags)
{
	struct shared_state *state = live_state();
	if (!thread || !state)
		return false;
	struct python_call *call = &thread->call;
	record_fill(&call->header, state, thread->ids, RECORD_PYTHON_CALL);
	call->header.site = kind;
	call->header.flags = flags;
	call->fiber = thread->found.fiber;
	call->unreported = thread->unreported + (call->header.time - thread->began);
	if (!record_output(state, &call->header, sizeof *call)) {
		if (kind != PYTHON_COST_ALONE)
			mark_gap(state, thread->ids, call->sp);
		return false;
	}
	thread->unreported = 0;
	thread->began = call->header.time;
	return true;
}

static __always_inline struct call_key key_of(const struct thread *thread, __u64 caller)
{
	return (struct call_key){ thread->birth,
				  python_mix(caller, (__u64)thread->found.fiber << 32) | 1 };
}

/* Reads the frame into thread->call if its code is wanted, or has had no verdict yet. */
__noinline bool read_if_wanted(const struct python_runtime *runtime, struct thread *thread,
			       __u64 frame, __u64 code)
{
	if (!runtime || !thread)
		return false;
	struct python_frame *read = &thread->call.frame;
	__u64 id = read->code = python_code_id(runtime, thread->ids >> 32, code);
	__u32 *verdict = bpf_map_lookup_elem(&shared_python_codes, &id);
	if (verdict ? *verdict != PYTHON_WANTED
		    : !python_describe(runtime, thread->ids, frame, id, &thread->piece))
		return false;
	read->instruction = python_frame_instruction(runtime, frame, code);
	return true;
}

/* Marks the call that caller has made as open, and reads the call site into thread->call. */
__noinline int open_call(const struct python_runtime *runtime, struct thread *thread, __u64 caller)
{
	if (!runtime || !thread)
		return 0;
	python_current_fiber(runtime, &thread->found);
	struct call_key key = key_of(thread, caller);
	bool yes = true, *is_open = bpf_map_lookup_elem(&open_calls, &key);
	thread->open += !is_open || !*is_open;
	if (is_open)
		*is_open = true;
	else
		bpf_map_update_elem(&open_calls, &key, &yes, BPF_ANY);
	thread->call.token = key.token;
	thread->call.caller.code = 0;
	if (caller && python_frame_owner(runtime, caller) >= PYTHON_OWNED_BY_C)
		caller = python_word(caller + runtime->at.frame_previous);
	if (caller)
		python_read_frame(runtime, thread->ids, caller, &thread->call.caller,
				  &thread->piece);
	return 0;
}

/* Whatever caller called has ended. */
__noinline int close_call(struct thread *thread, __u64 caller, __u32 flags)
{
	if (!thread)
		return 0;
	struct call_key key = key_of(thread, caller);
	bool *is_open = bpf_map_lookup_elem(&open_calls, &key);
	if (!is_open || !*is_open)
		return 0;
	*is_open = false;
	thread->open--;
	thread->call.token = key.token;
	send_call(thread, PYTHON_LEFT, flags);
	return 0;
}

/* Whether the frame keeps the exception is for btprof to find, in the code's table of handlers. */
__noinline int exception_reached(const struct python_runtime *runtime, struct thread *thread,
				 __u64 frame, enum python_site_kind kind)
{
	if (!runtime || !thread)
		return 0;
	python_current_fiber(runtime, &thread->found);
	close_call(thread, frame, PYTHON_CALL_UNWOUND);
	if (!read_if_wanted(runtime, thread, frame, python_frame_code(runtime, frame)))
		return 0;
	open_call(runtime, thread, python_word(frame + runtime->at.frame_previous));
	bool generator = python_frame_owner(runtime, frame) == PYTHON_OWNED_BY_GENERATOR;
	send_call(thread, kind, generator ? PYTHON_CALL_GENERATOR : 0);
	return 0;
}

/* The state is the one of the last entry, unless the thread has left a subinterpreter since. */
static __always_inline void frame_ends(const struct python_runtime *runtime, struct thread *thread,
				       enum python_site_kind kind)
{
	__u64 frame = python_thread_frame(runtime, thread->found.state)
			      ?: python_current_frame(runtime, &thread->found);
	python_current_fiber(runtime, &thread->found);
	if (kind == PYTHON_LEAVING) {
		close_call(thread, frame, PYTHON_CALL_UNWOUND);
		frame = python_word(frame + runtime->at.frame_previous);
	}
	close_call(thread, frame, 0);
}

/* Deals with a hit, but for the record of an entry: true if one is due. */
__noinline bool handle_hit(const struct python_runtime *runtime, struct thread *thread,
			   enum python_site_kind kind, __u64 argument)
{
	if (!runtime || !thread)
		return false;
	const struct python_offsets *at = &runtime->at;
	__u64 entered = thread->entered;
	thread->entered = 0;
	if (kind == PYTHON_LEAVING || kind == PYTHON_LEFT) {
		if (thread->open)
			frame_ends(runtime, thread, kind);
		return false;
	}
	__u64 frame = python_current_frame(runtime, &thread->found);
	switch (kind) {
	case PYTHON_EVALUATE:
		if (!read_if_wanted(runtime, thread, argument,
				    python_frame_code(runtime, argument)))
			return false;
		open_call(runtime, thread, frame);
		return true;
	case PYTHON_RESUME: {
		__u64 code = python_frame_code(runtime, frame);
		/* A specialised RESUME may fall back on the plain one, and so pass two probes. */
		thread->entered = python_mix(frame << 16, code);
		if (thread->entered == entered || !read_if_wanted(runtime, thread, frame, code))
			return false;
		open_call(runtime, thread, python_word(frame + at->frame_previous));
		return true;
	}
	case PYTHON_EXCEPTION:
		/* Cython adds frames of its own making to tracebacks. */
		if (python_word(argument + at->frame_object_frame) == frame)
			exception_reached(runtime, thread, frame, kind);
		return false;
	case PYTHON_RAISE:
		if (python_byte(python_word(frame + at->frame_instruction) + 1))
			return false;
		/* fall through */
	case PYTHON_RERAISE:
		exception_reached(runtime, thread, frame, PYTHON_RERAISE);
		return false;
	default:
		send_call(thread, kind, 0);
		return false;
	}
}

SEC("uprobe")
int on_python_probe(struct pt_regs *regs)
{
	struct shared_state *state = live_state();
	__u64 payload, ids = state ? probe_begin(state, regs, &payload) : 0;
	if (!ids)
		return 0;
	__u64 began = bpf_ktime_get_ns();
	if ((payload & PYTHON_SITE_KIND) == PYTHON_CALIBRATION) {
		bpf_ktime_get_ns();
		return 0;
	}
	const struct python_runtime *runtime = python_current_runtime(state, ids);
	struct thread *thread = own_storage(&threads);
	if (!thread) {
		count_lost(state, RECORD_PYTHON_CALL);
		mark_gap(state, ids, PT_REGS_SP(regs));
		return 0;
	}
	thread->began = began;
	thread->ids = ids;
	thread->birth = thread->birth ?: python_mix(began, ids);
	thread->call.sp = PT_REGS_SP(regs) + (payload >> PYTHON_SITE_PUSHED_SHIFT);
	thread->unreported += cost_before;
	enum python_site_kind kind = payload & PYTHON_SITE_KIND;
	__u64 first = PT_REGS_PARM1(regs), second = PT_REGS_PARM2(regs);
	asm volatile("" : "+r"(first), "+r"(second)); /* the context allows no computed offset */
	if (handle_hit(runtime, thread, kind, kind == PYTHON_EVALUATE ? second : first)) {
		if (with_stacks)
			stack_emit(regs, state, ids, RECORD_PYTHON_CALL, PYTHON_CALLERS, 0, 0,
				   STACK_AT_PROBE);
		send_call(thread, PYTHON_RESUME, 0);
	}
	thread->unreported += payload & PYTHON_SITE_STEPPED ? stepped_after : emulated_after;
	/* A hit that wrote a record is paid for with the next, where its last part belongs. */
	if (thread->began == began && thread->unreported > unreported_limit)
		send_call(thread, PYTHON_COST_ALONE, 0);
	thread->unreported += bpf_ktime_get_ns() - thread->began;
	return 0;
}
