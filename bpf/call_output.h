/* Sends a call record by the cheapest way that is open. */
#pragma once

#include "common.h"
#include "cpu_ring.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* the loader's has one for each CPU */
	__type(key, __u32);
	__uint(value_size, sizeof(struct cpu_ring));
} shared_cpu_rings SEC(".maps");

#define GOROUTINE_SLOT_BITS 12
#define SPREAD 0x9e3779b97f4a7c15ULL

/* The writer of a goroutine's latest record, by a hash of its g. Each has its own cache line. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << GOROUTINE_SLOT_BITS);
	__type(key, __u32);
	__type(value, __u64[8]);
} goroutine_writers SEC(".maps");

/* A goroutine can visit another thread and come back, while the first keeps its CPU. */
static __always_inline bool goroutine_stayed(__u64 goroutine, __u64 writer)
{
	__u32 slot = goroutine * SPREAD >> (64 - GOROUTINE_SLOT_BITS);
	__u64 *latest = bpf_map_lookup_elem(&goroutine_writers, &slot);
	if (!latest)
		return false;
	if (*latest == writer)
		return true;
	*latest = writer;
	return false;
}

/* The reader must see the record before the head. x86-64 keeps stores in order by itself. */
static __always_inline void cpu_ring_release(struct cpu_ring *ring, __u64 head)
{
#if defined BTPROF_ARCH_x86_64
	asm volatile("" ::: "memory");
	ring->head = head;
#else
	__sync_lock_test_and_set(&ring->head, head);
#endif
}

static __always_inline bool cpu_ring_put(struct call_record *record, __u64 payload)
{
	__u64 writer = (__u64)record->header.tid << 32 | switch_count(bpf_get_current_task_btf());
	bool may_follow = !(payload & CALL_SWITCHES_STACK);
	if (payload & CALL_IN_GO) {
		writer += record->goroutine * SPREAD;
		may_follow &= goroutine_stayed(record->goroutine, writer);
	}
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_ring *ring = bpf_map_lookup_elem(&shared_cpu_rings, &cpu);
	if (!ring)
		return false;
	__u64 head = *(volatile __u64 *)&ring->head & ~CPU_RING_IN_USE;
	if (head - ring->tail >= CPU_RING_SLOTS ||
	    __sync_val_compare_and_swap(&ring->head, head, head | CPU_RING_IN_USE) != head)
		return false;
	if (may_follow && ring->writer == writer)
		record->header.site |= CALL_FOLLOWS;
	ring->writer = writer;
	ring->slots[head % CPU_RING_SLOTS] = *record;
	cpu_ring_release(ring, head + 1);
	return true;
}

/* False, with the loss counted, if it fits nowhere. */
static __always_inline bool call_output(struct shared_state *state, struct call_record *record,
					__u64 payload)
{
	if (!cpu_ring_put(record, payload))
		return record_output(state, &record->header, sizeof *record);
	note_gaps_sent(state, &record->header);
	return true;
}
