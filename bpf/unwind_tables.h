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

/*
 * Recent lookups, since a search touches some twenty cache lines. Every CPU reads and writes these
 * with no lock: an entry counts only if its check agrees with the question and the rule as read.
 */
#define CACHED_RULE_BITS 12

union rule_words {
	struct unwind_rule rule;
	__u64 words[2];
};

struct cached_rule {
	__u64 check;
	__u64 words[2];
	__u64 padding;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << CACHED_RULE_BITS);
	__type(key, __u32);
	__type(value, struct cached_rule);
} shared_unwind_cache SEC(".maps");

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

static __always_inline __u64 mix(__u64 a, __u64 b)
{
	a *= 0x9e3779b97f4a7c15ULL;
	return (a ^ a >> 32 ^ b) * 0xd6e8feb86659fd93ULL;
}

/* False if user space has to be asked. */
static __always_inline bool unwind_rule_for(const struct unwind_process *process, __u64 address,
					    union rule_words *found)
{
	if (!process)
		return false;
	__u64 question = mix(process->version, address);
	__u32 index = question >> (64 - CACHED_RULE_BITS);
	volatile struct cached_rule *cached = bpf_map_lookup_elem(&shared_unwind_cache, &index);
	if (!cached)
		return false;
	found->words[0] = cached->words[0];
	found->words[1] = cached->words[1];
	if (cached->check == (question ^ mix(found->words[0], found->words[1])))
		return true;

	index = unwind_find_rule(process, address);
	const __u64 *rule = bpf_map_lookup_elem(&shared_unwind_rules, &index);
	if (!rule)
		return false;
	cached->words[0] = found->words[0] = rule[0];
	cached->words[1] = found->words[1] = rule[1];
	cached->check = question ^ mix(rule[0], rule[1]);
	return true;
}
