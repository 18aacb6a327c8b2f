/* What --args reads at a probe, and the record that it makes. */
#pragma once

#include "records.h"

#define MAX_ARGUMENT_WORDS 16
#define MAX_ARGUMENT_STRINGS 4
#define ARGUMENT_STRING_SIZE 128

/* The record's flags, and the lowest bit of a recipe's key, below the probe's id. */
#define ARGUMENTS_ARE_RESULT 1

struct argument_recipe {
	__u32 word_count, string_count;
	struct {
		__u32 on_stack;
		__u32 offset; /* in bytes, from sp or into struct pt_regs */
	} words[MAX_ARGUMENT_WORDS];
	__u32 strings[MAX_ARGUMENT_STRINGS]; /* which words point to them */
};

/* Ends before .strings if the recipe has none. */
struct arguments_record {
	struct record header;
	__u32 unread_words, unread_strings; /* a bit for each */
	__u64 words[MAX_ARGUMENT_WORDS];
	char strings[MAX_ARGUMENT_STRINGS][ARGUMENT_STRING_SIZE];
};
