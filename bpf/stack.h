/*
 * stack_emit() writes the current thread's whole stack as one struct stack_record, which
 * stacks_resolve() names. Where a table is not loaded yet, the walk is handed over to user space
 * with a copy of the rest of the stack.
 *
 * An object whose programs cannot be preempted defines STACK_PER_CPU before including this.
 */
#pragma once

#include "user_stack.h"
#include "python_stack.h"
#include "stack_records.h"
#include "task_storage.h"
#include "unwind_tables.h"

enum stack_origin {
	STACK_AT_PROBE,	 /* a uprobe: the innermost frame is the probed function */
	STACK_AT_RETURN, /* a uretprobe: the innermost frame is its caller */
	STACK_IN_KERNEL, /* a perf event or tracepoint: kernel frames come too */
	STACK_PREEMPTED, /* one at which the kernel has no frames, or none that tell anything */
};

#ifdef STACK_PER_CPU
#define MAX_FRAMES 2048
#else
#define MAX_FRAMES 750 /* task storage holds 8 KB */
#endif

/* How much of a stack is copied at most, and how much if its top is not known. */
#define MAX_COPY (256 * 1024)
#define BLIND_COPY (32 * 1024)
#define RED_ZONE 128

#define STACK_WINDOW 512
#define NO_WINDOW 1

struct walk {
	struct unwind_state state;
	__u64 next; /* a kernel or user address: the place reached by a loop */
	__u32 count;
	__u32 ring;
	union rule_words found;
	__u64 window_start, window[STACK_WINDOW / 8];
	struct stack_record record;
	__u64 frames[MAX_FRAMES];
};

#ifdef STACK_PER_CPU
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

static __always_inline struct walk *walk_memory(void)
{
	__u32 zero = 0;
	return bpf_map_lookup_elem(&walks, &zero);
}
#else
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct walk);
} shared_walks SEC(".maps");

static __always_inline struct walk *walk_memory(void)
{
	return own_storage(&shared_walks);
}
#endif

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} shared_unread_copies SEC(".maps");

/* One read of the stack serves several frames. state is that of a struct walk. */
static __always_inline bool unwind_read(struct unwind_state *state, __u64 address, void *bytes,
					__u32 size)
{
	struct walk *walk = (struct walk *)state;
	if (size != 8 || address & 7)
		return !bpf_probe_read_user(bytes, size, (void *)address);
	__u64 start = address & -STACK_WINDOW;
	if (start != walk->window_start) {
		walk->window_start = start;
		if (bpf_probe_read_user(walk->window, STACK_WINDOW, (void *)start)) {
			walk->window_start = NO_WINDOW;
			return false;
		}
	}
	*(__u64 *)bytes = walk->window[address % STACK_WINDOW / 8];
	return true;
}

#define UNWIND_FUNCTION static __always_inline
__u64 unwind_real_return(struct unwind_state *state, __u64 stack);
#include "unwind_step.h"

/* The verifier checks a global function once, however often and from wherever it is called. */
__noinline __u64 unwind_real_return(struct unwind_state *state, __u64 stack)
{
	return state ? unwind_find_diverted(state, stack) : 0;
}

__noinline int walk_frame(struct walk *walk, const struct unwind_process *process)
{
	if (!walk)
		return WALK_CUT;
	__u64 count = walk->count, address = unwind_address(&walk->state);
	if (count >= MAX_FRAMES)
		return WALK_CUT;
	walk->frames[count] = address;
	walk->count++;
	if (!unwind_rule_for(process, address, &walk->found))
		return WALK_HANDED_OVER;
	walk->frames[count] = unwind_frame_name(&walk->state, &walk->found.rule);
	return unwind_step(&walk->state, &walk->found.rule);
}

struct walk_loop {
	struct walk *walk;
	const struct unwind_process *process;
	__u64 *unread_copies;
};

static long walk_next_frame(__u32 index, struct walk_loop *loop)
{
	int status = walk_frame(loop->walk, loop->process);
	loop->walk->record.status = status;
	return status != WALK_GOING;
}

static long note_diverted_return(__u64 index, struct walk_loop *loop)
{
	struct walk *walk = loop->walk;
	struct return_instance *instance = (void *)walk->next;
	if (!instance || index >= MAX_DIVERTED)
		return 1;
	walk->state.diverted[index].stack = BPF_CORE_READ(instance, stack);
	walk->state.diverted[index].address = BPF_CORE_READ(instance, orig_ret_vaddr);
	walk->state.diverted_count++;
	walk->next = (__u64)BPF_CORE_READ(instance, next);
	return 0;
}

static __always_inline void *ring_of_walk(const struct walk *walk)
{
	__u32 index = walk->ring; /* older verifiers want a key on the stack */
	return bpf_map_lookup_elem(&shared_rings, &index);
}

/* Unless this gives NULL, uninterrupted_end() must follow the record. A copy is never "lost". */
static __always_inline void *copy_reserve(void *ring, const struct walk *walk,
					  enum stack_copy_flag flag, __u64 size)
{
	if (!ring)
		return NULL;
	uninterrupted_begin();
	struct record *record = bpf_ringbuf_reserve(ring, size, 0);
	if (!record) {
		uninterrupted_end();
		return NULL;
	}
	*record = walk->record.header;
	record->site = record->kind;
	record->kind = RECORD_STACK_COPY;
	record->flags = flag;
	return record;
}

static long copy_stack_piece(__u32 index, struct walk_loop *loop)
{
	struct walk *walk = loop->walk;
	void *ring = ring_of_walk(walk);
	struct stack_bytes_record *piece = copy_reserve(ring, walk, COPY_BYTES, sizeof *piece);
	if (!piece)
		return 1;
	piece->address = walk->next;
	walk->next += STACK_PIECE;
	if (bpf_probe_read_user(piece->bytes, STACK_PIECE, (void *)piece->address)) {
		bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
	} else {
		__sync_fetch_and_add(loop->unread_copies, STACK_PIECE);
		bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
	}
	uninterrupted_end();
	return 0;
}

/* The main thread's stack ends at start_stack, and another's at its thread control block. */
static __always_inline __u64 stack_bytes_above(struct task_struct *task, __u64 address)
{
	__u64 size = task->mm->start_stack - address;
	if (size > MAX_COPY)
		size = TASK_THREAD_POINTER(task) - address;
	return size > MAX_COPY ? BLIND_COPY : size;
}

/* Sends what user space needs to finish the walk, unless that might crowd out other records. */
__noinline int walk_hand_over(struct walk *walk)
{
	__u32 zero = 0;
	struct walk_loop loop = { walk, .unread_copies =
						bpf_map_lookup_elem(&shared_unread_copies, &zero) };
	if (!walk || !loop.unread_copies || *loop.unread_copies > MAX_UNREAD_COPIES)
		return WALK_CUT;
	walk->next = (walk->state.registers[REGISTER_SP] - RED_ZONE) & -STACK_PIECE;
	__u64 size = stack_bytes_above(bpf_get_current_task_btf(), walk->next);
	void *ring = ring_of_walk(walk);
	if (!ring || bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) + size >
			     bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 2)
		return WALK_CUT;
	unwind_load(&walk->state, SAVED_FP);
	unwind_load(&walk->state, SAVED_BASE);
	struct stack_state_record *first = copy_reserve(ring, walk, COPY_STATE, sizeof *first);
	if (!first)
		return WALK_CUT;
	bpf_probe_read_kernel(&first->state, sizeof first->state, &walk->state);
	/* The sooner the table is loaded, the fewer stacks are copied. */
	bpf_ringbuf_submit(first, BPF_RB_FORCE_WAKEUP);
	uninterrupted_end();

	bpf_loop(size / STACK_PIECE + 1, copy_stack_piece, &loop, 0);
	return WALK_HANDED_OVER;
}

/* False for a 32-bit process. */
static __always_inline bool load_registers(struct task_struct *task, __u64 *registers)
{
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
#if UNWIND_X86_64
	registers[0] = user->r8, registers[1] = user->r9, registers[2] = user->r10;
	registers[3] = user->r11, registers[4] = user->r12, registers[5] = user->r13;
	registers[6] = user->r14, registers[7] = user->r15, registers[8] = user->di;
	registers[9] = user->si, registers[10] = user->bp, registers[11] = user->bx;
	registers[12] = user->dx, registers[13] = user->ax, registers[14] = user->cx;
	registers[REGISTER_SP] = user->sp, registers[REGISTER_PC] = user->ip;
	return (__u16)user->cs != USER32_CS;
#else
	bpf_probe_read_kernel(registers, REGISTER_COUNT * sizeof *registers, user);
	return !(user->pstate & PSR_MODE32_BIT);
#endif
}

/* Kernel threads have none, nor has a process late in its exit or in the middle of an exec. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && task->mm && task->mm->start_code;
}

static __always_inline const struct unwind_process *process_tables(struct task_struct *task,
								   __u32 pid)
{
	struct unwind_process *process = bpf_map_lookup_elem(&shared_unwind_processes, &pid);
	if (!process)
		return NULL;
	__u64 identity = task->group_leader->start_time + task->self_exec_id;
	if (!process->identity)
		process->identity = identity;
	return process->identity == identity ? process : NULL;
}

/* Puts the walk at the task's innermost user frame. False if it cannot be walked. */
static __always_inline bool walk_begin(struct walk *walk, struct task_struct *task,
				       enum stack_origin origin)
{
	struct unwind_state *state = &walk->state;
	if (!load_registers(task, state->registers))
		return false;
	walk->record.goroutine = state->registers[REGISTER_GOROUTINE];
	state->saved_at[SAVED_FP] = state->saved_at[SAVED_BASE] = 0;
	state->interrupted = origin != STACK_AT_RETURN;
	state->chained = state->diverted_count = 0;
	walk->window_start = NO_WINDOW;
	state->trampoline = uretprobe_trampoline(task);

	struct walk_loop loop = { walk };
	walk->next = state->trampoline ? (__u64)BPF_CORE_READ(task, utask, return_instances) : 0;
	if (walk->next)
		bpf_loop(MAX_DIVERTED, note_diverted_return, &loop, 0);
	return true;
}

/* The kernel's page holds the uretprobe trampoline, and copies of instructions that it steps. */
static __always_inline bool leave_probe_page(struct unwind_state *state, struct task_struct *task)
{
	__u64 *pc = &state->registers[REGISTER_PC];
	if (task->utask && task->utask->active_uprobe) {
		*pc += task->utask->vaddr - task->utask->xol_vaddr;
		return true;
	}
	bool in_call = UNWIND_X86_64 && *pc - state->trampoline == TRAMPOLINE_AFTER_SYSCALL;
	__u64 cfa = state->registers[REGISTER_SP] + (in_call ? TRAMPOLINE_PUSHES : 0);
	__u64 address = unwind_real_return(state, cfa - CALL_PUSHES);
	/* Once the system call is over, the real return address is back on the stack. */
	if (!address && in_call)
		unwind_read(state, cfa - CALL_PUSHES, &address, 8);
	return unwind_return(state, cfa, address) == WALK_GOING;
}

__noinline int walk_user_stack(struct walk *walk, enum stack_origin origin)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!walk || !has_user_stack(task))
		return WALK_WHOLE;
	if (!walk_begin(walk, task, origin))
		return WALK_CUT;
	struct unwind_state *state = &walk->state;
	walk->record.in_probe = state->trampoline &&
				state->registers[REGISTER_PC] - state->trampoline < XOL_AREA_SIZE;
	if (walk->record.in_probe && !leave_probe_page(state, task))
		return WALK_CUT;
	struct walk_loop loop = { walk, process_tables(task, walk->record.header.pid) };
	walk->record.version = loop.process ? loop.process->version : 0;
	bpf_loop(MAX_FRAMES + 1, walk_next_frame, &loop, 0);
	return walk->record.status == WALK_HANDED_OVER ? walk_hand_over(walk) : walk->record.status;
}

/*
 * Call it from the program's own function. kind, site and extra0 and 1 are the family's own, and
 * come back in the record. False, with the loss counted, if the record could not be written.
 */
static __always_inline bool stack_emit(void *context, struct shared_state *state, __u64 ids,
				       enum record_kind kind, __u32 site, __u64 extra0,
				       __u64 extra1, enum stack_origin origin)
{
	struct walk *walk = walk_memory();
	if (!walk) {
		count_lost(state, kind);
		return false;
	}
	struct stack_record *record = &walk->record;
	record->python = python_stack_write(ids, kind, (struct python_scratch *)walk->frames);
	record_fill(&record->header, state, ids, kind);
	record->header.site = site;
	record->extra[0] = extra0;
	record->extra[1] = extra1;
	record->goroutine = record->version = record->in_probe = 0;
	walk->ring = (__u32)ids & state->ring_mask;
	long bytes = origin == STACK_IN_KERNEL
			     ? bpf_get_stack(context, walk->frames, MAX_KERNEL_FRAMES * 8, 0)
			     : 0;
	walk->count = record->kernel_frames = bytes > 0 ? (__u64)bytes / 8 : 0;
	record->status = walk_user_stack(walk, origin);

	__u64 count = walk->count;
	asm volatile("" : "+r"(count));
	return count <= MAX_FRAMES &&
	       record_output(state, &record->header, sizeof *record + count * 8);
}
