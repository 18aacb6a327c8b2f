/*
 * Reads a CPython process's thread states, frames and code objects, in BPF and in user space
 * alike. The includer defines:
 *   PYTHON_READER   what precedes a function that BPF's verifier should check just once
 *   python_copy(runtime, bytes, size, address)   true on success; zeroes the bytes on failure
 *   python_loop(limit, step, context)   calls step(index, context) until it returns nonzero
 */
#pragma once

#include "cpython.h"

#include <stdbool.h>

#define PYTHON_MAX_THREADS 16384
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C 3 /* and above: the shim under each call of the eval loop */
#define PYTHON_TAG_BITS 3ULL
#define PYTHON_NAME_KEY 0x5f5f656d616e5f5fULL /* "__name__" */
#define PYTHON_GLOBALS_SEARCHED 8
#define PYTHON_FRAME_UNREAD 1 /* in place of a frame's address */

/* 0 if it cannot be read. */
static __always_inline __u64 python_read(const struct python_runtime *runtime, __u64 address,
					 __u32 size)
{
	__u64 value = 0;
	python_copy(runtime, &value, size, address);
	return value;
}

#define python_word(address) python_read(runtime, address, 8)
#define python_int(address) ((__s32)python_read(runtime, address, 4))
#define python_byte(address) ((__u8)python_read(runtime, address, 1))

/* pthread_self() is the thread pointer on x86-64, and lies just below it on arm64. */
static __always_inline bool python_thread_is(const struct python_runtime *runtime, __u64 thread,
					     __u64 thread_pointer)
{
	return thread_pointer - python_word(thread + runtime->at.thread_id) < 4096;
}

static __always_inline __u64 python_thread_frame(const struct python_runtime *runtime, __u64 thread)
{
	__u64 frame = python_word(thread + runtime->at.thread_frame);
	return runtime->at.cframe_frame ? python_word(frame + runtime->at.cframe_frame - 1) : frame;
}

struct python_search {
	const struct python_runtime *runtime;
	__u64 thread_pointer, interpreter, thread;
	__u64 found;
};

/* A thread has a state in each interpreter that it has entered. The newest that runs code wins. */
static long python_search_step(__u32 index, struct python_search *search)
{
	const struct python_runtime *runtime = search->runtime;
	if (!search->thread) {
		if (!search->interpreter)
			return 1;
		search->thread = python_word(search->interpreter + runtime->at.interpreter_threads);
		search->interpreter =
			python_word(search->interpreter + runtime->at.interpreter_next);
		return 0;
	}
	if (python_thread_is(runtime, search->thread, search->thread_pointer)) {
		search->found = search->thread;
		if (python_thread_frame(runtime, search->thread))
			return 1;
	}
	search->thread = python_word(search->thread + runtime->at.thread_next);
	return 0;
}

PYTHON_READER __u64 python_search_thread(const struct python_runtime *runtime, __u64 thread_pointer)
{
	if (!runtime)
		return 0;
	struct python_search search = { runtime, thread_pointer,
					python_word(runtime->address +
						    runtime->at.runtime_interpreters),
					runtime->zero, runtime->zero };
	python_loop(PYTHON_MAX_THREADS, python_search_step, &search);
	return search.found;
}

static __always_inline __u8 python_frame_owner(const struct python_runtime *runtime, __u64 frame)
{
	return runtime->at.frame_owner ? python_byte(frame + runtime->at.frame_owner) : 0;
}

static __always_inline __u64 python_frame_code(const struct python_runtime *runtime, __u64 frame)
{
	return python_word(frame + runtime->at.frame_code) & ~PYTHON_TAG_BITS;
}

/* 0 for a thread's first frame. A page is out of reach while it is swapped out or being copied. */
static __always_inline __u64 python_frame_caller(const struct python_runtime *runtime, __u64 frame)
{
	__u64 caller;
	return python_copy(runtime, &caller, sizeof caller, frame + runtime->at.frame_previous)
		       ? caller
		       : PYTHON_FRAME_UNREAD;
}

static __always_inline __s32 python_frame_instruction(const struct python_runtime *runtime,
						      __u64 frame, __u64 code)
{
	const struct python_offsets *at = &runtime->at;
	if (!at->code_instructions)
		return python_int(frame + at->frame_instruction);
	__u64 first = code + at->code_instructions;
	/* Without a GIL, each thread but the first runs a copy of the bytecode. */
	__u64 copy = at->frame_code_copy ? python_int(frame + at->frame_code_copy) : 0;
	if (copy)
		first = python_word(python_word(code + at->code_copies) + 8 + copy * 8);
	return (__s64)(python_word(frame + at->frame_instruction) - first) >> 1;
}

/* Sets .is_entry. False for a shim, which has no code to read. */
static __always_inline bool python_frame_classify(const struct python_runtime *runtime, __u64 frame,
						  struct python_frame *read)
{
	const struct python_offsets *at = &runtime->at;
	read->code = 0;
	if (at->frame_is_entry || !at->frame_owner) {
		read->is_entry = !at->frame_is_entry || python_byte(frame + at->frame_is_entry);
		return true;
	}
	read->is_entry = python_frame_owner(runtime, frame) >= PYTHON_OWNED_BY_C;
	return !read->is_entry;
}

static __always_inline __u64 python_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static __always_inline __u64 python_mix_words(const struct python_runtime *runtime, __u64 hash,
					      __u64 words[3], __u64 address)
{
	python_copy(runtime, words, 3 * sizeof *words, address);
	return python_mix(python_mix(python_mix(hash, words[0]), words[1]), words[2]);
}

/*
 * From 3.12 each code object has a serial number. Before that, a later object at the same address
 * is told apart by its first line, the hash of its name and the end of its file's name.
 */
PYTHON_READER __u64 python_code_id(const struct python_runtime *runtime, __u32 pid, __u64 code)
{
	if (!runtime)
		return 0;
	const struct python_offsets *at = &runtime->at;
	__u64 hash = python_mix(python_mix(runtime->serial, (__u64)pid << 32), code);
	if (at->code_version)
		return python_mix(hash, python_int(code + at->code_version)) | 1;
	__u64 words[3];
	hash = python_mix_words(runtime, hash, words, code + at->code_file);
	__u64 file = words[0], name = words[1];
	hash = python_mix(hash, python_int(code + at->code_first_line));
	hash = python_mix(hash, python_word(name + at->string_hash));
	__u64 length = python_word(file + at->object_size);
	__u64 end = file + at->string_ascii_data + length;
	return python_mix_words(runtime, python_mix(hash, length), words, end - sizeof words) | 1;
}

struct python_globals {
	const struct python_runtime *runtime;
	__u64 entry, entry_size; /* .entry is the address of an entry's key */
	__u64 name;
};

static long python_try_global(__u32 index, struct python_globals *globals)
{
	const struct python_runtime *runtime = globals->runtime;
	const struct python_offsets *at = &runtime->at;
	__u64 entry = globals->entry + index * globals->entry_size;
	__u64 key = python_word(entry);
	if (python_word(key + at->string_ascii_data) != PYTHON_NAME_KEY ||
	    python_word(key + at->object_size) != 8)
		return 0;
	globals->name = python_word(entry + 8);
	return 1;
}

/* The frame's __name__. It is the first of a module's globals, and early among exec()'s. */
PYTHON_READER __u64 python_module_name(const struct python_runtime *runtime, __u64 frame)
{
	if (!runtime)
		return 0;
	const struct python_offsets *at = &runtime->at;
	__u64 keys = python_word(python_word(frame + at->frame_globals) + at->dict_keys);
	struct python_globals globals = { runtime, keys + at->keys_indices, 24, runtime->zero };
	if (at->keys_size) {
		__u64 slots = python_word(keys + at->keys_size);
		globals.entry += slots << ((slots > 0xff) + (slots > 0xffff));
	} else {
		globals.entry += 1ULL << python_byte(keys + at->keys_index_size);
		if (python_byte(keys + at->keys_kind))
			globals.entry_size = 16;
	}
	globals.entry += globals.entry_size - 16;
	python_loop(PYTHON_GLOBALS_SEARCHED, python_try_global, &globals);
	return globals.name;
}

struct python_description {
	const struct python_runtime *runtime;
	__u64 id, code, module;
	__u32 part, offset;
};

static __always_inline __u64 python_part_object(const struct python_description *description)
{
	const struct python_runtime *runtime = description->runtime;
	const struct python_offsets *at = &runtime->at;
	__u32 part = description->part;
	if (part == PYTHON_MODULE)
		return description->module;
	__u64 field = part == PYTHON_FILE	      ? at->code_file
		      : part == PYTHON_NAME	      ? at->code_name
		      : part == PYTHON_QUALIFIED_NAME ? at->code_qualified_name
		      : part == PYTHON_LINES	      ? at->code_lines
						      : at->code_handlers;
	return field ? python_word(description->code + field) : 0;
}

/* Copies what .object has at .offset. */
PYTHON_READER int python_fill_piece(const struct python_runtime *runtime,
				    struct python_piece *piece)
{
	if (!runtime || !piece)
		return 0;
	const struct python_offsets *at = &runtime->at;
	__u64 data = at->bytes_data, width = 1, size;
	if (!python_copy(runtime, &size, sizeof size, piece->object + at->object_size))
		piece->header.flags = PYTHON_PIECE_UNREAD;
	if (piece->header.site < PYTHON_LINES) {
		__u32 state;
		if (!python_copy(runtime, &state, sizeof state, piece->object + at->string_state))
			piece->header.flags = PYTHON_PIECE_UNREAD;
		state >>= at->string_kind_bit;
		width = state & PYTHON_STRING_COMPACT ? state & PYTHON_PIECE_WIDTH : 0;
		data = state & PYTHON_STRING_ASCII ? at->string_ascii_data
						   : at->string_compact_data;
	}
	size *= width;
	piece->size = size < PYTHON_PART_LIMIT ? size : PYTHON_PART_LIMIT;
	piece->header.flags |= width;
	__u64 length = piece->size - piece->offset;
	if (length > PYTHON_PIECE_SIZE)
		length = PYTHON_PIECE_SIZE;
	if (!python_copy(runtime, piece->bytes, length, piece->object + data + piece->offset))
		piece->header.flags |= PYTHON_PIECE_UNREAD;
	return 0;
}

/* False if the frame's code is no code object. */
static __always_inline bool python_begin_description(struct python_description *description,
						     __u64 frame)
{
	const struct python_runtime *runtime = description->runtime;
	description->part = description->offset = runtime->zero;
	description->code = python_frame_code(runtime, frame);
	if (python_word(description->code + runtime->at.object_type) != runtime->code_type)
		return false;
	description->module = python_module_name(runtime, frame);
	return true;
}

/* Fills in the next piece, whose .header.flags must be 0. True if it is the last. */
static __always_inline bool python_next_piece(struct python_description *description,
					      struct python_piece *piece)
{
	const struct python_runtime *runtime = description->runtime;
	const struct python_offsets *at = &runtime->at;
	piece->header.site = description->part;
	piece->code = description->id;
	piece->offset = description->offset;
	piece->object = python_part_object(description);
	piece->first_line = python_int(description->code + at->code_first_line);
	piece->first_traceable = python_int(description->code + at->code_first_traceable);
	python_fill_piece(runtime, piece);
	description->offset += PYTHON_PIECE_SIZE;
	if (python_piece_ends_part(piece)) {
		description->offset = 0;
		description->part++;
	}
	return description->part == PYTHON_PARTS;
}
