/* Finds the rule for an address of a process, in the tables that user space has loaded so far. */
#pragma once

#include "common.h"
#include "unwind.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, UNWIND_PROCESSES);
	__type(key, __u32);
	__type(value, struct unwind_process);
} shared_unwind_processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, UNWIND_NODES);
	__type(key, __u32);
	__type(value, struct unwind_node);
} shared_unwind_nodes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, UNWIND_RULES);
	__type(key, __u32);
	__type(value, struct unwind_rule);
} shared_unwind_rules SEC(".maps");

/* step if start <= key, else 0. Without a branch, the verifier sees one path through a search. */
static __always_inline __u64 step_if_reached(__u64 start, __u64 key, __u64 step)
{
	__u64 reached = start - key - 1;
	asm volatile("%0 >>= 63" : "+r"(reached));
	return reached * step;
}

static __always_inline const struct unwind_mapping *
find_mapping(const struct unwind_process *process, __u64 address)
{
	__u64 at = 0;
#pragma unroll
	for (__u64 step = PROCESS_MAPPINGS / 2; step; step /= 2)
		at += step_if_reached(process->mappings[at + step].start, address, step);
	return &process->mappings[at];
}

/* The value of the last entry that starts at or before position; NO_RULE if the node is missing. */
__noinline __u32 unwind_search_node(__u32 id, __u32 position)
{
	const struct unwind_node *node = bpf_map_lookup_elem(&shared_unwind_nodes, &id);
	if (!node)
		return NO_RULE;
	__u64 at = step_if_reached(node->starts[NODE_ENTRIES - 256], position, NODE_ENTRIES - 256);
#pragma unroll
	for (__u64 step = 128; step; step /= 2)
		at += step_if_reached(node->starts[at + step], position, step);
	return node->values[at];
}

/* The index of the rule, or NO_RULE if user space has to be asked. */
__noinline __u32 unwind_find_rule(const struct unwind_process *process, __u64 address)
{
	if (!process)
		return NO_RULE;
	const struct unwind_mapping *mapping = find_mapping(process, address);
	__u64 offset = address - mapping->start;
	if (offset >= mapping->size)
		return NO_RULE;
	__u32 value = mapping->root;
	for (__u32 level = 0; level < MAX_TABLE_LEVELS && level < mapping->levels; level++)
		value = unwind_search_node(value, mapping->position + offset);
	return value;
}
