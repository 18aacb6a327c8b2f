/* --args: copies the registers, stack words and strings that a probe's recipe names. */
#pragma once

#include "argument_records.h"
#include "common.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 16);
	__type(key, __u32);
	__type(value, struct argument_recipe);
} argument_recipes SEC(".maps");

static __always_inline void read_argument_words(struct arguments_record *record,
						const struct argument_recipe *recipe,
						struct pt_regs *regs)
{
	record->unread_words = record->unread_strings = 0;
	for (__u32 i = 0; i < MAX_ARGUMENT_WORDS && i < recipe->word_count; i++) {
		__u64 *word = &record->words[i];
		__u64 offset = recipe->words[i].offset & 0xffff;
		long status =
			recipe->words[i].on_stack
				? bpf_probe_read_user(word, sizeof *word,
						      (void *)PT_REGS_SP(regs) + offset)
				: bpf_probe_read_kernel(word, sizeof *word, (void *)regs + offset);
		record->unread_words |= (__u32)((__u64)status >> 63) << i;
	}
}

static __always_inline void read_argument_strings(struct arguments_record *record,
						  const struct argument_recipe *recipe)
{
	for (__u32 i = 0; i < MAX_ARGUMENT_STRINGS && i < recipe->string_count; i++) {
		void *text = (void *)record->words[recipe->strings[i] % MAX_ARGUMENT_WORDS];
		long status =
			bpf_probe_read_user_str(record->strings[i], ARGUMENT_STRING_SIZE, text);
		record->unread_strings |= (__u32)((__u64)status >> 63) << i;
	}
}

static __always_inline void submit_arguments(struct arguments_record *record, __u32 probe,
					     bool is_result)
{
	record->header.site = probe;
	record->header.flags = is_result;
	record_submit(record);
}

/* A function of its own, so that its locals do not count towards its caller's frame. */
static __noinline int arguments_emit(struct pt_regs *regs, struct shared_state *state, __u64 ids,
				     __u32 probe, bool is_result)
{
	__u32 key = probe << 1 | is_result;
	const struct argument_recipe *recipe = bpf_map_lookup_elem(&argument_recipes, &key);
	if (!recipe)
		return 0;
	struct arguments_record *record;
	uninterrupted_begin();
	if (recipe->string_count) {
		record = record_reserve(state, ids, RECORD_ARGUMENTS, sizeof *record);
		if (record) {
			read_argument_words(record, recipe, regs);
			read_argument_strings(record, recipe);
		}
	} else {
		record = record_reserve(state, ids, RECORD_ARGUMENTS,
					offsetof(struct arguments_record, strings));
		if (record)
			read_argument_words(record, recipe, regs);
	}
	if (record)
		submit_arguments(record, probe, is_result);
	uninterrupted_end();
	return 0;
}
