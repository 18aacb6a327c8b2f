/*
 * Allocations and frees. Only a thread's outermost call to an allocator is reported, so a block
 * counts once however new, malloc and mmap nest.
 */
#include "heap.h"
#include "site_flags.h"
#include "stack.h"
#include "task_storage.h"

#define PROT_NONE 0
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define MAP_FAILED (~0ULL)
#define SMALLEST_PAGE 4096
/* No allocator calls others this often for one block. */
#define MOST_NESTED 250

#ifdef BTPROF_ARCH_x86_64
#define FOURTH_ARGUMENT(regs) ((regs)->cx)
/* A digit for each register, from the right: its word in struct pt_regs. sp has none. */
#define REGISTER_WORD(number) (0x01236789ed405cbaULL >> 4 * (number)&15)
#else
#define FOURTH_ARGUMENT(context) ((context)->regs[3])
#define REGISTER_WORD(number) (number)
#endif

const volatile bool frees_have_stacks;

struct open_call {
	__u64 frame; /* 0 if there is none */
	__u64 size, pointer;
	__u32 owed; /* ns of probe cost that no record has told yet */
	__u8 function, change, nested;
	bool escaped, looping;
	/* What this hit has to report. */
	__u64 address, length;
	__u32 report;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct open_call);
} open_calls SEC(".maps");

static __always_inline void report(struct open_call *call, enum heap_change change, __u64 address,
				   __u64 size)
{
	call->report = change;
	call->address = address;
	call->length = size;
}

static __always_inline void begin_resize(struct open_call *call, __u64 block, __u64 size)
{
	call->change = HEAP_RESIZED;
	call->pointer = block;
	call->size = size;
	report(call, HEAP_RESIZING, block, 0);
}

/* Reserved address space is not memory, but like a file it replaces what it is laid over. */
static __always_inline enum heap_change mmap_change(__u32 protection, __u32 flags)
{
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
		return HEAP_MAPPED;
	return flags & MAP_FIXED ? HEAP_UNMAPPED : HEAP_NOTHING;
}

static __always_inline void read_request(struct open_call *call, struct pt_regs *regs)
{
	__u64 first = PT_REGS_PARM1(regs), second = PT_REGS_PARM2(regs),
	      third = PT_REGS_PARM3(regs);
	__u64 fourth = FOURTH_ARGUMENT(regs);
	/* Or the compiler would choose among the context's offsets, which the verifier forbids. */
	asm volatile("" : "+r"(first), "+r"(second), "+r"(third));
	call->change = HEAP_ALLOCATED;
	switch (call->function) {
	case HEAP_MALLOC:
		call->size = first;
		break;
	case HEAP_CALLOC:
		call->size = first * second;
		break;
	case HEAP_MEMALIGN:
		call->size = second;
		break;
	case HEAP_POSIX_MEMALIGN:
		call->pointer = first;
		call->size = third;
		break;
	case HEAP_REALLOC:
		begin_resize(call, first, second);
		break;
	case HEAP_REALLOCARRAY:
		/* A product that wraps to 0 is a failure, not a free. */
		begin_resize(call, first, second * third ?: second && third);
		break;
	case HEAP_MMAP:
		call->change = mmap_change(third, fourth);
		call->size = second;
		break;
	default:
		call->change = HEAP_REMAPPED;
		call->size = third;
		report(call, HEAP_RESIZING, first, second);
	}
}

static __always_inline void begin_call(struct shared_state *state, struct open_call *call,
				       struct pt_regs *regs, enum heap_function function,
				       __u64 frame)
{
	if (frame < call->frame && !call->escaped && ++call->nested < MOST_NESTED)
		return;
	/* The open call has ended unseen, and those taken for its inner calls were not. */
	if (call->frame && frame != call->frame)
		__sync_fetch_and_add(&state->lost[RECORD_ALLOCATE], call->nested ?: 1);
	call->escaped = call->nested = 0;
	if (call->looping && frame == call->frame) {
		call->looping = false;
		return;
	}
	/* In the same frame this is a tail call, which takes over the request and its result. */
	call->frame = frame;
	call->function = function;
	read_request(call, regs);
}

static __always_inline void enter(struct shared_state *state, struct open_call *call,
				  struct pt_regs *regs, enum heap_function function, __u64 frame)
{
	__u64 block = PT_REGS_PARM1(regs);
	if (function == HEAP_FREE)
		report(call, HEAP_FREED, block, 0);
	else if (function == HEAP_MUNMAP)
		report(call, HEAP_UNMAPPED, block, block % SMALLEST_PAGE ? 0 : PT_REGS_PARM2(regs));
	else if (function == HEAP_THROW)
		call->frame = call->escaped = 0;
	else
		begin_call(state, call, regs, function, frame);
}

static __always_inline void end_call(struct open_call *call, __u64 result)
{
	bool failed = !result;
	if (call->function == HEAP_POSIX_MEMALIGN) {
		failed = (int)result || bpf_probe_read_user(&call->address, sizeof call->address,
							    (void *)call->pointer);
		result = call->address;
	} else if (call->function >= HEAP_MMAP) {
		failed = result == MAP_FAILED;
	} else if (call->change == HEAP_RESIZED) {
		failed = !result && call->size;
	}
	report(call, failed ? HEAP_NOTHING : call->change, result, call->size);
	call->frame = call->escaped = call->looping = 0;
}

static __always_inline __u64 result_in(struct pt_regs *regs, __u64 number)
{
	__u64 result = PT_REGS_RC(regs);
	if (number)
		bpf_probe_read_kernel(&result, sizeof result,
				      (__u64 *)regs + REGISTER_WORD(number));
	return result;
}

#define NO_REPORT (~0U)

static __always_inline bool needs_stack(const struct open_call *call)
{
	if (call->report == HEAP_FREED || call->report == HEAP_UNMAPPED)
		return frees_have_stacks && call->address;
	return call->report != HEAP_NOTHING && call->report != HEAP_RESIZING;
}

SEC("uprobe")
int on_heap_probe(struct pt_regs *regs)
{
	struct shared_state *state = live_state();
	union heap_site site;
	__u64 ids = state ? probe_begin(state, regs, &site.payload) : 0;
	if (!ids)
		return 0;
	struct open_call *call = own_storage(&open_calls);
	if (!call) {
		count_lost(state, RECORD_ALLOCATE);
		return 0;
	}
	bool returned = site.role == HEAP_RETURNED;
	__u64 frame = PT_REGS_SP(regs) + site.frame_words * 8 - (returned ? POPPED_BY_RETURN : 0);
	call->owed += site.cost * HEAP_COST_UNIT;
	call->report = NO_REPORT;
	if (site.enters)
		enter(state, call, regs, site.enters, frame);
	if (site.role && frame == call->frame &&
	    site_condition_holds(site.condition, SITE_FLAGS(regs))) {
		call->escaped = site.role == HEAP_ESCAPES;
		call->looping = site.role == HEAP_LOOPS;
		if (returned || site.role == HEAP_EXITS)
			end_call(call, result_in(regs, site.result));
	}
	if (call->report == NO_REPORT)
		return 0;

	__u32 told = call->owed << HEAP_CHANGE_BITS | call->report;
	call->owed = 0;
	if (needs_stack(call)) {
		__u64 began = bpf_ktime_get_ns();
		stack_emit(regs, state, ids, RECORD_ALLOCATE, told | (returned ? 0 : HEAP_INSIDE),
			   call->address, call->length,
			   returned ? STACK_AT_RETURN : STACK_AT_PROBE);
		call->owed = bpf_ktime_get_ns() - began;
		return 0;
	}
	uninterrupted_begin();
	struct heap_record *record = record_reserve(state, ids, RECORD_FREE, sizeof *record);
	if (record) {
		record->header.site = told;
		record->address = call->address;
		record->size = call->length;
		record_submit(record);
	}
	uninterrupted_end();
	return 0;
}
